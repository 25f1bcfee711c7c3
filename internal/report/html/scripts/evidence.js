// Counts and shares, with the marks of their evidence. Every view shows them through this
// file, so that an estimate nowhere passes for exact.

import { h, set } from './dom.js';
import { abridged, ceiling, grouped, interval, margin, percent } from './format.js';
import { wayOf } from './model.js';

/** @import { Decision, Outcome } from './model.js' */
/** @import { Interval, Support, Tally } from './report.js' */

/** @type {Record<string, string>} */
export const meanings = {
  exact: 'Counters were on throughout.',
  derived: 'Sums and differences of counters.',
  partial: 'The counts may be short, so a zero proves nothing.',
  burst: 'Counters were on for parts of the window, and are scaled to all of it. A zero proves nothing.',
  lbr: 'A sample from hardware branch records. Its counts are observations, and a zero proves nothing.',
  probe: 'A sample from short probe windows. Its counts are observations, and a zero proves nothing.',
};

/** @param {string} evidence */
export const observedOnly = (evidence) => evidence === 'lbr' || evidence === 'probe';
/** @param {string} evidence */
export const estimated = (evidence) => evidence === 'burst' || observedOnly(evidence);

/**
 * A JavaScript default is derived with no bound: its "unused" may be short by any amount.
 * @param {Support} support
 */
export const derivedDefault = ({ evidence, kind }) => evidence === 'derived' && kind === 'default';
/** @param {Support} support */
const exact = (support) => support.evidence === 'exact' || (support.evidence === 'derived' && !support.bound && !derivedDefault(support));

/**
 * @param {number} n
 * @param {Support} support
 * @param {boolean} [inFull] With all its digits, or else its margin.
 */
export function count(n, support, inFull) {
  const { evidence, bound = 0, margin: chance = 0 } = support;
  const digits = inFull ? grouped : abridged;
  if (exact(support)) return digits(n);
  if (observedOnly(evidence)) return `${digits(n)} seen`;
  if (evidence === 'derived' && !derivedDefault(support)) return `${digits(n)} ${margin(bound)}`;
  if (evidence === 'burst') return `~${abridged(n)}` + (bound + chance > 0 && (inFull || (bound > 0 && n <= bound)) ? ` ${margin(bound + chance)}` : '');
  return (chance ? '≥~' : '≥') + digits(Math.max(n - bound - chance, 0));
}

/**
 * Returns how often a line ran. An upper bound takes in the count's own bound.
 * @param {import('./rows.js').Line} line
 * @param {boolean} [inFull]
 */
export function lineCount(line, inFull) {
  if (!line.at_most) return count(line.count, line, inFull);
  const most = line.count + (line.bound ?? 0);
  // Of a count that may also be short, neither end is known.
  if (line.evidence !== 'exact' && line.evidence !== 'derived') return `≤~${ceiling(most)}`;
  return `≤${inFull ? grouped(most) : ceiling(most)}`;
}

/**
 * Returns how often a decision went any way. Each outcome may be off by the bound.
 * @param {Decision} decision
 * @param {boolean} [inFull]
 */
export function times({ total, evidence, kind, bound = 0, margin, outcomes }, inFull) {
  return count(total, { evidence, kind, bound: bound * outcomes.length, margin }, inFull);
}

/**
 * Returns how often a decision went one way.
 * @param {Decision} decision
 * @param {Outcome} outcome
 */
export function outcomeCount(decision, outcome) {
  if (derivedDefault(decision) && outcome.name !== 'unused') return grouped(outcome.count);
  // The margin is that of the total, and so belongs to no one outcome.
  return count(outcome.count, decision, decision.evidence !== 'burst');
}

/**
 * Returns a share that is not exact. It never reads as always or never.
 * @param {number} part
 */
export function roughly(part) {
  return part > 0 && part < 0.005 ? '<1%' : `~${Math.round(100 * part)}%`;
}

/**
 * Returns the one end of an interval that says anything, if its share is near all or nothing.
 * @param {number} part
 * @param {Interval} range
 */
function oneEnd(part, [from, to]) {
  const [shown, low, high] = [Math.round(100 * part), Math.floor(100 * from), Math.ceil(100 * to)];
  if (low === 0 && high === 100) return '?';
  return shown === 100 ? `≥${Math.min(low, 99)}%` : shown === 0 ? `≤${Math.max(high, 1)}%` : undefined;
}

/**
 * @param {Support} support
 * @param {{share?: number, interval?: Interval}} of An outcome or a value.
 */
export function share(support, { share: part = 0, interval: range }) {
  const boundIsLostInRounding = support.evidence === 'derived' && range && range[0] > 0 && range[1] < 1 && range[1] - range[0] < 0.001;
  if (exact(support) || boundIsLostInRounding) return percent(part);
  return (range && oneEnd(part, range)) ?? roughly(part);
}

/**
 * Returns an outcome's share, with its interval if that says more: "~73% true (70–76%)".
 * @param {Decision} decision
 * @param {Outcome} outcome
 */
export function outcomeShare(decision, outcome) {
  const range = spanOf(decision, outcome);
  return `${share(decision, outcome)} ${wayOf(outcome)}` + (range ? ` (${range})` : '');
}

/**
 * Returns the interval of an estimate's share, if both of its ends say something.
 * @param {Decision} decision
 * @param {Outcome} outcome
 */
function spanOf({ evidence }, { share: part = 0, interval: range }) {
  return estimated(evidence) && range && !oneEnd(part, range) ? interval(...range) : undefined;
}

/**
 * Returns the part that was seen, as a lower bound or a range if some of the rest is in doubt. It is "?" if nothing is known.
 * @param {Tally} tally
 */
export function covered({ total, seen, unseen, at_most: reached }) {
  const least = Math.floor((100 * seen) / total);
  if (reached) return `${least}–${Math.ceil((100 * (total - unseen)) / total)}%`;
  if (seen + unseen === total) return percent(seen, total);
  return least ? `≥${least}%` : seen ? '>0%' : '?';
}

/**
 * Returns how many were not seen: the rest of what `covered` gives, and in the same doubt.
 * @param {Tally} tally
 */
export function uncovered({ total, seen, unseen, at_most: reached }) {
  return (reached ? `${grouped(unseen)}–` : seen + unseen < total ? '≤' : '') + grouped(total - seen);
}

/** @param {string} evidence */
export function evidenceTag(evidence) {
  const kind = evidence === 'exact' || evidence === 'derived' ? evidence : 'doubt';
  return set(h(`span.tag.${kind}`, evidence), { title: meanings[evidence] });
}

/**
 * Returns the class that colors the outcome or value at an index.
 * @param {number} index
 */
export const way = (index) => `way${index % 6}`;

/**
 * @param {HTMLElement} bar
 * @param {Interval} [range]
 */
function withWhisker(bar, range) {
  if (!range) return bar;
  const whisker = bar.appendChild(h('span.whisker'));
  whisker.style.left = `${100 * range[0]}%`;
  whisker.style.width = `${100 * (range[1] - range[0])}%`;
  bar.classList.add('estimate');
  return bar;
}

/**
 * Draws one share of a whole.
 * @param {number} part
 * @param {string} kind A class that colors it.
 * @param {Interval} [range]
 */
export function meter(part, kind, range) {
  const bar = h(`span.meter.${kind}`);
  if (part > 0) bar.appendChild(h('i')).style.width = `${100 * Math.min(part, 1)}%`;
  return withWhisker(bar, range);
}

/**
 * Draws shares side by side.
 * @param {number[]} parts
 * @param {Interval} [range] That of the first.
 */
export function stacked(parts, range) {
  const bar = h('span.bias');
  // Many slivers would crowd out the large shares, so then the smallest go.
  const least = parts.length > 4 ? 0.02 : 0;
  parts.forEach((part, i) => part > least && (bar.appendChild(h(`i.${way(i)}`)).style.width = `${100 * part}%`));
  if (parts.some((part) => part > 0 && part <= least)) bar.classList.add('gappy');
  return withWhisker(bar, range);
}

/**
 * Returns the share of a decision's most frequent outcome.
 * @param {Decision} decision
 */
function topShare(decision) {
  return spanOf(decision, decision.top) ?? share(decision, decision.top);
}

/**
 * Draws which way a decision goes, and names its most frequent outcome.
 * @param {Decision} decision
 */
export function leaning(decision) {
  const { outcomes, top, total, evidence } = decision;
  const range = estimated(evidence) && total ? outcomes[0].interval : undefined;
  const bar = stacked(outcomes.map((outcome) => outcome.share ?? 0), range);
  if (!total) return h('span.leaning.faint', bar, h('span.clip', outcomes.some((outcome) => outcome.unseen) ? 'not decided' : 'none counted'));
  const title = outcomes.slice(0, 12).map((outcome) => outcomeShare(decision, outcome)).join('\n');
  return set(h('span.leaning', bar, h('span.clip', topShare(decision), h('span.faint', ` ${wayOf(top)}`))), { title });
}

/**
 * Returns the CSS width in which `leaning` fits for each of some decisions. A long clause gets
 * no more than the longest other outcome does, and takes the bar's room instead.
 * @param {Decision[]} decisions
 */
export function leaningWidth(decisions) {
  const longest = decisions.reduce((most, d) => (d.total ? Math.max(most, topShare(d).length + Math.min(wayOf(d.top).length, 16)) : most), 11);
  return `calc(var(--bar) + 9px + ${longest + 1}ch)`;
}

/**
 * Returns what hardware saw of a decision's mispredictions, if anything.
 * @param {Decision} decision
 */
export function mispredictions({ observed }) {
  return observed?.find((seen) => seen.mispredict_interval);
}

/**
 * Returns a rate of mispredictions. It is a lower bound, since hardware records only the jumps that were taken.
 * @param {number} [rate]
 */
export function missRate(rate) {
  if (!rate) return 'none';
  // As many decimals as show that it is not zero.
  const decimals = rate < 0.1 ? Math.max(1, Math.ceil(-Math.log10(100 * rate))) : 0;
  const scale = 10 ** decimals;
  return `≥${(Math.floor(scale * 100 * rate + 1e-9) / scale).toFixed(decimals)}%`;
}
