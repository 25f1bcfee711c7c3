// The code that counters did not see run.

import { browse, functionColumn, placeColumn, placeLink } from './browse.js';
import { decisionColumn, decisionTable, evidenceColumn, timesColumn } from './decisions.js';
import { clipped, h, tail } from './dom.js';
import { covered, meter, uncovered } from './evidence.js';
import { duration, grouped } from './format.js';
import { wayNamed } from './model.js';

/** @import { Decision, File, Model, Place } from './model.js' */
/** @import { Column } from './table.js' */
/** @typedef {Model['unseenFunctions'][number]} UnseenFunction */

/** @param {UnseenFunction} func */
export const lengthOf = (func) => func.last_line - func.line + 1;

/** @param {Decision} decision */
export function unseenWays(decision) {
  const { outcomes, missed = [], bound } = decision;
  const names = missed.length > 2 ? `${missed.length} of ${outcomes.length} outcomes` : missed.map((name) => wayNamed(decision, name)).join('; ');
  return bound ? `${names} (0 ±${grouped(bound)})` : names;
}

/**
 * Says how far the lists can be trusted.
 * @param {Model} model
 */
export function caveat({ report, files }) {
  const { outcomes, functions } = report.coverage;
  return [
    report.whole ? 'Counters were on from start to exit.' : 'Counters were on only while branchd watched, so this code may run at other times.',
    files.some((file) => file.bound) && 'Where a count is derived, the code may have run as often as its bound.',
    [outcomes, functions].some((tally) => tally.seen + tally.unseen < tally.total) && 'Zeros that prove nothing, such as those of estimates, are not listed.',
  ].filter(Boolean).join(' ');
}

/** @param {Model} model */
export function unseenView(model) {
  /** @type {Column<Place> | false} */
  const watchedColumn = !model.report.whole && {
    title: 'Watched for', width: '90px', figure: true, cell: ({ source }) => duration(source?.watched ?? 0), key: ({ source }) => source?.watched ?? 0,
  };
  /** @type {Column<{bound?: number}> | false} */
  const boundColumn = model.files.some((file) => file.bound) && {
    title: 'Calls', width: '10ch', figure: true, cell: ({ bound }) => (bound ? `0 ±${grouped(bound)}` : '0'), key: ({ bound }) => bound ?? 0,
  };
  /** @type {Column<UnseenFunction>} */
  const linesColumn = { title: 'Lines', width: '60px', figure: true, cell: (func) => grouped(lengthOf(func)), key: lengthOf };
  /** @type {Column<Decision>} */
  const waysColumn = { title: 'Did not go', width: '190px', grow: 4, cell: (d) => clipped('span.tag.absent', unseenWays(d)), key: unseenWays };
  /**
   * @param {string} title
   * @param {'lines' | 'functions' | 'outcomes'} part
   * @returns {Column<Place & {source: File}>}
   */
  const coverageColumn = (title, part) => ({
    title, width: '220px', key: ({ source }) => source[part].seen / source[part].total,
    cell({ source: { [part]: tally } }) {
      return tally.total > 0 && h('span.leaning', meter(tally.seen / tally.total, 'way0'), covered(tally), h('span.faint', `of ${grouped(tally.total)}`));
    },
  });
  /** @type {Column<Place & {source: File}>[]} */
  const fileColumns = [
    { ...placeColumn, title: 'File', cell: (row) => [placeLink(row), row.source.version && h('span.tag', row.source.version.slice(0, 8))] },
    { title: 'Lines not seen', width: '13ch', figure: true, cell: ({ source }) => uncovered(source.lines), key: ({ source: { lines } }) => lines.total - lines.seen },
    coverageColumn('Lines', 'lines'), coverageColumn('Functions', 'functions'), coverageColumn('Branches', 'outcomes'),
  ];

  const explanation = caveat(model);
  const { lines } = model.report.coverage;
  const doubt = lines.seen + lines.unseen < lines.total ? 'Lines not seen include those that may have run, so that figure has ≤ or is a range.' : '';
  return browse('Search code not seen', [
    {
      id: 'functions', title: 'Functions', explanation, items: model.unseenFunctions, order: '-Lines', text: (func) => func.function,
      columns: [{ ...functionColumn, width: '300px', grow: 5, cell: (func) => tail('code', func.function) }, linesColumn, boundColumn, watchedColumn, placeColumn],
    },
    {
      id: 'outcomes', title: 'Outcomes', explanation: `Decisions that were reached, with the ways that they did not go. ${explanation}`, order: '-Times',
      ...decisionTable(model, model.unseenOutcomes),
      columns: [decisionColumn, waysColumn, timesColumn(model.unseenOutcomes), evidenceColumn, watchedColumn, functionColumn, placeColumn],
    },
    {
      id: 'files', title: 'Coverage by file', explanation: `${explanation} ${doubt}`.trim(), order: '-Lines not seen', text: () => '',
      items: model.files.map((source) => ({ source, path: source.path, line: 0 })), columns: [...fileColumns, watchedColumn],
    },
  ]);
}
