// The table of decisions, and the answers that are parts of it.

import { browse, functionColumn, placeColumn } from './browse.js';
import { decisionDetail } from './detail.js';
import { clipped, h } from './dom.js';
import { estimated, evidenceTag, leaning, mispredictions, roughly, share, times } from './evidence.js';
import { duration, grouped, interval, plural } from './format.js';

/** @import { Decision, Model } from './model.js' */
/** @import { Column } from './table.js' */

export const questions = {
  balanced: { title: 'Close to 50/50', explanation: 'Hot, with two outcomes at 40 to 60%. Without a pattern, a CPU cannot predict these.' },
  oneWay: { title: 'Only one way', explanation: 'Every time that they were decided, these went the same way.' },
};

/**
 * Says what a comparison with a base covers.
 * @param {Model} model
 */
export function comparison({ report }) {
  const base = report.answers.base;
  return base && [
    `${plural(base.compared, 'decision')} compared with ${base.target ?? 'the base'}.`,
    base.unmatched && `${grouped(base.unmatched)} had no match there.`,
    base.unsure && `${grouped(base.unsure)} had too little evidence.`,
  ].filter(Boolean).join(' ');
}

/**
 * The report does not give the base's evidence, so its share is never shown as exact.
 * @param {Decision} decision
 */
export function movement(decision) {
  const { move } = decision;
  return move && h('span.clip', h('span.faint', `${roughly(move.base_share)} → `), h('b', share(decision, move.share)), h('span.faint', ` ${move.outcome}`));
}

/** @type {Column<Decision>} */
export const decisionColumn = { title: 'Decision', width: 'minmax(160px, 2.2fr)', cell: (d) => clipped('code', d.label), key: (d) => d.label };
/** @type {Column<Decision>} */
export const timesColumn = { title: 'Times', width: '92px', figure: true, cell: (d) => times(d), key: (d) => d.total };
/** @type {Column<Decision>} */
export const evidenceColumn = { title: 'Evidence', width: '62px', cell: (d) => evidenceTag(d.evidence), key: (d) => d.evidence };

/**
 * Returns what a table of decisions needs besides its name.
 * @param {Model} model
 * @param {Decision[]} items
 */
export function decisionTable(model, items) {
  /** @type {(Column<Decision> | false)[]} */
  const columns = [
    decisionColumn,
    { title: 'Bias', width: '240px', cell: leaning, key: (d) => d.top?.share ?? NaN },
    items === model.moved && { title: 'Moved', width: '160px', cell: movement, key: ({ move }) => (move ? -Math.abs(move.share - move.base_share) : NaN) },
    timesColumn,
    items.some((d) => d.cpu) && { title: 'CPU', width: '56px', figure: true, cell: (d) => d.cpu > 0 && duration(d.cpu), key: (d) => d.cpu },
    items.some(mispredictions) && {
      title: 'Mispredicted', width: '92px', figure: true, key: (d) => mispredictions(d)?.mispredict_rate ?? NaN,
      cell(d) {
        const range = mispredictions(d)?.mispredict_interval;
        return range && interval(...range);
      },
    },
    evidenceColumn, functionColumn, placeColumn,
  ];
  return {
    items, columns,
    text: (/** @type {Decision} */ d) => `${d.label} ${d.function} ${d.kind} ${d.evidence} ${d.address ?? ''}`,
    detail: (/** @type {Decision} */ d) => decisionDetail(model, d),
  };
}

/** @param {Model} model */
export function decisionsView(model) {
  const { decisions } = model;
  const estimates = decisions.filter((d) => estimated(d.evidence));
  const mixed = !decisions[0].address && decisions.at(-1)?.address;
  return browse('Search decisions', [
    { id: 'all', title: 'All', order: mixed ? '' : '-Times', ...decisionTable(model, decisions) },
    { id: 'balanced', ...questions.balanced, ...decisionTable(model, model.balanced) },
    { id: 'one-way', ...questions.oneWay, ...decisionTable(model, model.oneWay) },
    { id: 'moved', title: 'Moved', explanation: comparison(model), ...decisionTable(model, model.moved) },
    {
      id: 'estimates', title: 'Estimates', explanation: 'Sampled, not counted. A range is the 95% interval of the share.',
      ...decisionTable(model, estimates.length < decisions.length ? estimates : []),
    },
  ]);
}
