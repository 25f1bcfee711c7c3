/** @jsxRuntime classic @jsx h @jsxFrag h */
const h = (...parts: unknown[]) => parts.slice(1);
const list = <T,>(items?: T[]) => (
  <ul data-note="it's \" {...(items ? {} : { empty: 1 })} // want: conditional 1 1
  >
    don't count a && b ? c : d // or this
    {items?.map((item) => <li key={item ?? 0}>{/* none */}</li>) || <>none</> // want: optional 1 1; nullish 1 1; or 1 1
    }
  </ul>
);
console.log(JSON.stringify([list([1, null]), list()]));
