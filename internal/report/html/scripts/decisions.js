// The table of decisions, and the answers that are parts of it.

import { browse, functionColumn, placeColumn } from './browse.js';
import { decisionDetail } from './detail.js';
import { clipped, h } from './dom.js';
import { estimated, evidenceTag, leaning, leaningWidth, mispredictions, missRate, roughly, share, times } from './evidence.js';
import { duration, grouped, plural, widthOf } from './format.js';
import { sampled, wayNamed } from './model.js';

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
  return move && h('span.clip', h('span.faint', `${roughly(move.base_share)} → `), h('b', share(decision, { share: move.share })), h('span.faint', ` ${wayNamed(decision, move.outcome)}`));
}

/** @type {Column<Decision>} */
export const decisionColumn = { title: 'Decision', width: '150px', grow: 6, cell: (d) => clipped('code', d.label), key: (d) => d.label };
/** @type {Column<Decision>} */
export const evidenceColumn = { title: 'Evidence', width: '62px', cell: (d) => evidenceTag(d.evidence), key: (d) => d.evidence };

/**
 * @param {Decision[]} items
 * @returns {Column<Decision>}
 */
export function timesColumn(items) {
  const marked = items.filter((d) => d.evidence !== 'exact').map((d) => times(d));
  return { title: 'Times', width: widthOf(['Times ↓', ...marked]), figure: true, cell: (d) => times(d), key: (d) => d.total };
}

/**
 * Returns what a table of decisions needs besides its name.
 * @param {Model} model
 * @param {Decision[]} items
 */
export function decisionTable(model, items) {
  /** @type {(Column<Decision> | false)[]} */
  const columns = [
    decisionColumn,
    { title: 'Bias', width: leaningWidth(items), grow: 1, cell: leaning, key: (d) => d.top?.share ?? NaN },
    items === model.moved && { title: 'Moved', width: '24ch', grow: 1, cell: movement, key: ({ move }) => (move ? -Math.abs(move.share - move.base_share) : NaN) },
    timesColumn(items),
    items.some((d) => d.cpu_ns) && { title: 'CPU', width: '7ch', figure: true, cell: (d) => !!d.cpu_ns && duration(d.cpu_ns), key: (d) => d.cpu_ns ?? 0 },
    items.some(mispredictions) && {
      title: 'Mispredicted', width: '92px', figure: true, key: (d) => mispredictions(d)?.mispredict_rate ?? NaN,
      cell: (d) => mispredictions(d) && missRate(mispredictions(d)?.mispredict_rate),
    },
    evidenceColumn, functionColumn, placeColumn,
  ];
  return {
    items, columns,
    text: (/** @type {Decision} */ d) => `${d.label} ${d.function} ${d.kind} ${d.evidence} ${d.address ?? ''} ${d.outcomes.map(({ text }) => text ?? '').join(' ')}`,
    detail: (/** @type {Decision} */ d) => decisionDetail(model, d),
  };
}

/** @param {Model} model */
export function decisionsView(model) {
  const { decisions } = model;
  const estimates = decisions.filter((d) => estimated(d.evidence));
  const mixed = !sampled(decisions[0]) && sampled(decisions[decisions.length - 1]);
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
