// Reads [{source, rewritten}] paths, and prints for each what acorn finds in the source:
// "offset kind" in text order, or null if it cannot parse it.
const { readFileSync } = require("node:fs");
const acorn = require("acorn");
const walk = require("acorn-walk");

const operators = {
  "&&": "and", "||": "or", "??": "nullish", "&&=": "and-assign", "||=": "or-assign", "??=": "nullish-assign",
};
const gap = /(?:[\s)]|\/\/.*|\/\*[^]*?\*\/)*/y;

// asm.js is left as it is, and holds no decisions.
const outsideAsm = walk.make({
  Function(node, state, visit) {
    const directives = node.body.type === "BlockStatement" ? node.body.body : [];
    if (!directives.some((d) => d.directive === "use asm")) walk.base.Function(node, state, visit);
  },
});

function parse(text, sourceType) {
  return acorn.parse(text, { ecmaVersion: "latest", sourceType, allowReturnOutsideFunction: sourceType === "script" });
}

function decisions(text, tree) {
  const found = [];
  const after = (node) => {
    gap.lastIndex = node.end;
    gap.test(text);
    return gap.lastIndex;
  };
  const infix = (n) => operators[n.operator] && found.push([after(n.left), operators[n.operator]]);
  const range = (n) => found.push([n.start, "range"]);
  walk.simple(tree, {
    IfStatement: (n) => found.push([n.start, "if"]),
    ConditionalExpression: (n) => found.push([after(n.test), "conditional"]),
    LogicalExpression: infix,
    AssignmentExpression: infix,
    MemberExpression: (n) => n.optional && found.push([after(n.object), "optional"]),
    CallExpression: (n) => n.optional && found.push([after(n.callee), "optional"]),
    AssignmentPattern: (n) => found.push([after(n.left), "default"]),
    SwitchStatement: (n) => n.cases.length > 0 && found.push([n.start, "switch"]),
    WhileStatement: (n) => found.push([n.start, "loop"]),
    DoWhileStatement: (n) => found.push([after(n.body), "loop"]),
    ForStatement: (n) => n.test && found.push([n.start, "loop"]),
    ForInStatement: range,
    ForOfStatement: range,
    TryStatement: (n) => n.handler && found.push([n.start, "try"]),
  }, outsideAsm);
  let units = 0, bytes = 0;
  return found.sort((a, b) => a[0] - b[0]).map(([offset, kind]) => {
    bytes += Buffer.byteLength(text.slice(units, offset));
    units = offset;
    return `${bytes} ${kind}`;
  });
}

function judge({ source, rewritten }) {
  const text = readFileSync(source, "utf8");
  for (const type of ["script", "module"]) {
    let tree;
    try {
      tree = parse(text, type);
    } catch {
      continue;
    }
    const verdict = { decisions: decisions(text, tree) };
    try {
      parse(readFileSync(rewritten, "utf8"), type);
    } catch (error) {
      verdict.broken = error.message;
    }
    return verdict;
  }
  return null;
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(judge)));
