// Sloppy code that a careless rewriting would change.
const vm = require("node:vm")
const attempt = (f) => { try { return f() } catch (e) { return e.name } } // want: try 4 0

let f, __proto__
f ||= class {}, __proto__ ??= () => {} // want: or-assign 1 0; nullish-assign 1 0
function names(a = function () {}, { b = class {} } = {}) { // want: default 1 0; default 1 0; default 1 0
  return [a.name, b.name, ((() => {}) || 0).name, (function () {})?.name] // want: or 0 1; optional 1 0
}
console.log(f.name, __proto__.name, names(), names.length)

function strict() { "use strict"
  return this }
console.log(strict())

function* lazy(a = 1, b = attempt.missing(),) {} // want: default 1 2; default 1 2
lazy(undefined, 0), lazy(0, 0), attempt(() => lazy(0))
console.log(lazy.length)

let n = 0
const last = 0 || n++ // want: or 1 0
last?.toFixed() // want: optional 1 0
const arrow = () => () => {}
last ?? arrow() // want: nullish 0 1

const seen = []
const scope = new Proxy({ g() { return this === scope }, x: 0 }, { has: (o, key) => (seen.push(key), key in o) })
with (scope) if (g?.() && !x) x ||= 3 // want: if 1 0; optional 1 0; and 1 0; or-assign 1 0
console.log(scope.x, new Set(seen))

if (n) function annex() { return 1 } // want: if 1 0
console.log(typeof annex)

a: b: for (const [x = 1] of [[], [2], [3]]) { // want: range 2 0; default 1 1
  if (x === 1) continue a // want: if 1 1
  switch (x) { case 2: break b } // want: switch 1 0
}
console.log(attempt(() => { for (const [x] of [null]); })) // want: range 1 0
console.log(attempt(() => { try { throw null } catch ({ x }) {} })) // want: try 1 0
console.log(attempt(() => { const { p = 1, q } = { p: 0, get q() { throw new RangeError() } } })) // want: default 0 1

const o = { m() { return this }, k: 1 }
console.log(o.m?.().m?.(...[]).z?.() ?? 0, delete o.m?.().k, o.k) // want: optional 1 0; optional 1 0; optional 0 1; nullish 1 0; optional 1 0
function receiver(p) { return (p?.m()?.m)() === p } // want: optional 1 0; optional 1 0
console.log(receiver(o), vm.runInNewContext(`(${receiver})({ m() { return this } })`))

class Derived extends (null ?? Object) { // want: nullish 1 0
  x = this.y?.z?.() // want: optional 0 1; optional 0 0
  constructor(a = 1) { a ? super() : super() } // want: default 1 0; conditional 1 0
}
console.log(new Derived().x)
