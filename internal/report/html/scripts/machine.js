// What counters, branch records and probes showed of machine code.

import { browse, facts, functionColumn, placeColumn, placeLink } from './browse.js';
import { decisionTable } from './decisions.js';
import { inlining, instruction } from './detail.js';
import { clipped, h } from './dom.js';
import { meter, roughly, stacked, way } from './evidence.js';
import { abridged, baseName, grouped, plural, shortName } from './format.js';
import { sampled } from './model.js';

/** @import { Model, Place } from './model.js' */
/** @import { Instruction } from './report.js' */
/** @import { Column } from './table.js' */
/** @typedef {Model['calls'][number]} Call */
/** @typedef {Model['paths'][number]} Path */

/** @type {Column<Instruction>} */
const addressColumn = {
  title: 'Instruction', width: '150px', grow: 3, cell: (at) => clipped('code', instruction(at), `${at.binary} ${at.address}`),
  key: (at) => `${at.binary}\0${at.address.padStart(18)}`,
};

/** @param {Instruction} at */
const nameOf = (at) => shortName(at.function) || instruction(at);
/** @param {Instruction} at */
const text = (at) => `${at.function} ${at.binary} ${at.address}`;
/** @param {{file?: string, line?: number}} at */
const lineOf = ({ file, line }) => file && `${baseName(file)}:${line}`;
/** @param {Instruction & Place} at */
const heading = (at) => h('div.title', clipped('code', nameOf(at)), clipped('span.faint', instruction(at)), placeLink(at));

/** @param {Call} call */
function targets({ targets: all }) {
  const bar = stacked(all.map((target) => target.share));
  bar.classList.add('estimate');
  return all[0] && h('span.leaning', bar, h('span.clip', roughly(all[0].share), h('span.faint', ` ${nameOf(all[0])}`)));
}

/** @param {Call} call */
function callDetail(call) {
  const rows = call.targets.map((to, i) => [
    [h(`i.swatch.${way(i)}`), h('code', nameOf(to))], grouped(to.count), roughly(to.share), meter(to.share, `${way(i)}.estimate`),
    to.mispredicts !== undefined && grouped(to.mispredicts), lineOf(to),
  ]);
  return [heading(call), facts(['Target', ' Observed', ' Share', '', ' Mispredicted', 'Place'], rows), inlining(call)];
}

/** @param {Path} path */
function pathDetail(path) {
  const rows = path.steps.map((step) => [h('code', step.address), step.outcome, step.share !== undefined && roughly(step.share), lineOf(step)]);
  return [heading(path), facts(['Jump', 'Goes', ' Share', 'Place'], rows)];
}

/** @param {Model} model */
export function machineView(model) {
  const { columns, ...jumps } = decisionTable(model, model.decisions.filter((decision) => decision.address));
  /** @type {Column<Call>[]} */
  const callColumns = [
    { title: 'Likeliest target', width: '240px', grow: 6, cell: targets, key: (call) => call.targets[0]?.share ?? NaN },
    { title: 'Targets', width: '60px', figure: true, cell: (call) => `≥${grouped(call.targets.length)}`, key: (call) => call.targets.length },
    { title: 'Observed', width: '76px', figure: true, cell: (call) => abridged(call.observations), key: (call) => call.observations },
  ];
  /** @type {Column<Path>} */
  const stepsColumn = { title: 'Path', width: '90px', figure: true, cell: (path) => plural(path.steps.length, 'jump'), key: (path) => path.steps.length };
  /** @type {Column<{count: number}>} */
  const missesColumn = { title: 'Samples', width: '76px', figure: true, cell: (at) => grouped(at.count), key: (at) => at.count };

  return browse('Search machine code', [
    {
      id: 'jumps', title: 'Jumps', order: '-Times', ...jumps, columns: [addressColumn, ...columns],
      explanation: model.decisions.some(sampled) ? 'Conditional jumps, sampled and not counted. A range is a 95% interval.' : 'Conditional jumps that are not known as a decision of the source.',
    },
    {
      id: 'calls', title: 'Indirect calls', order: '-Observed', items: model.calls, detail: callDetail,
      explanation: 'Where calls through a register or memory were seen to go. This is a sample, so there may be other targets.',
      columns: [addressColumn, ...callColumns, functionColumn, placeColumn], text: (call) => [call, ...call.targets].map(text).join(' '),
    },
    {
      id: 'paths', title: 'Likely paths', items: model.paths, detail: pathDetail, text, columns: [functionColumn, stepsColumn, addressColumn, placeColumn],
      explanation: 'The way through each function that follows its likeliest jumps.',
    },
    {
      id: 'misses', title: 'Branch misses', order: '-Samples', items: model.misses, text, columns: [addressColumn, missesColumn, functionColumn, placeColumn],
      explanation: 'Where samples of mispredicted branches fell: on the branch, or shortly after it.',
    },
  ]);
}
