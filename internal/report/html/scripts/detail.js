// One decision, function or value site in full.

import { facts, placeLink } from './browse.js';
import { clipped, h, link } from './dom.js';
import { count, derivedDefault, estimated, evidenceTag, meanings, meter, missRate, observedOnly, outcomeCount, roughly, share, times, way } from './evidence.js';
import { baseName, duration, grouped, interval, percent, plural, shortName } from './format.js';
import { wayNamed, wayOf } from './model.js';
import { sourceAddress } from './route.js';

/** @import { Decision, File, Func, Model, ValueSite } from './model.js' */
/** @import { Instruction, Observed, Step, Support } from './report.js' */

// Of a generated switch with more clauses, the most frequent are listed.
const mostOutcomes = 300;

/** @param {Partial<Instruction>} at */
export function instruction({ binary = '', address }) {
  return `${baseName(binary)} ${address}`;
}

/** @param {Partial<Instruction>} at */
export function inlining({ inlined_into: callers }) {
  return callers && h('p', 'Inlined into ', callers.map((call) => `${shortName(call.function)} (${baseName(call.file)}:${call.line})`).join(', and that into '), '.');
}

/** @param {Support} support */
function explain(support) {
  const { evidence, bound } = support;
  return evidence !== 'exact' && h('p', meanings[evidence],
    !!bound && ` Each may be off by ${grouped(bound)} either way, for the calls in flight at the window's ends.`,
    derivedDefault(support) && ' "unused" misses the times when the rest of its pattern threw.');
}

/**
 * @param {Observed} seen
 * @param {Decision} decision
 */
function observations(seen, decision) {
  const { mispredict_rate: rate = 0, mispredict_interval: range } = seen;
  const shares = seen.outcomes.slice(0, 6).map((outcome) => `${wayNamed(decision, outcome.name)} ${interval(...outcome.interval)}`);
  return h('p', `${seen.evidence}: ${plural(seen.observations, 'observation')}, worth ${grouped(Math.round(seen.effective))} independent`,
    seen.evidence === decision.evidence ? '.' : `: ${shares.join(', ')}.`,
    range && [' Mispredicted: ', h('b', missRate(rate)), ` (${interval(...range)}).`]);
}

/**
 * @param {Model} model
 * @param {Step & {file: string}} lead
 */
function leadText({ files }, { file, line, column, kind, outcome }) {
  return `[${wayNamed(decisionAt(files.find(({ name }) => name === file), { line, column }), outcome)}] ${kind} at ${baseName(file)}:${line}`;
}

/**
 * @param {File | undefined} file
 * @param {{line: number, column: number}} at
 */
function decisionAt(file, { line, column }) {
  return file?.decisions.find((decision) => decision.line === line && decision.column === column);
}

/**
 * @param {Model} model
 * @param {Decision} decision
 */
export function decisionDetail(model, decision) {
  const { outline, report } = model;
  const { outcomes, evidence, total, move, source } = decision;
  const listed = [...outcomes.entries()];
  if (listed.length > 6) listed.sort(([, a], [, b]) => b.count - a.count);
  const rows = listed.slice(0, mostOutcomes).map(([i, outcome]) => {
    const { cpu_ns: cpu = 0, ns_per_execution: each, leads_to: leads } = outcome;
    const missed = decision.observed?.map((seen) => seen.mispredict_interval && (seen.outcomes[i]?.mispredicts ?? 0)).find((n) => n !== undefined);
    return [
      [h(`i.swatch.${way(i)}`), wayOf(outcome)],
      outcomeCount(decision, outcome),
      total > 0 && share(decision, outcome),
      total > 0 && meter(outcome.share ?? 0, way(i), estimated(evidence) ? outcome.interval : undefined),
      total > 0 && outcome.interval && interval(...outcome.interval),
      missed !== undefined && grouped(missed),
      cpu > 0 && duration(cpu),
      // A handful of samples would make it a figure of chance.
      !!each && cpu >= 5 * outline.period_ns && (evidence === 'exact' ? '' : '~') + duration(each),
      leads && leadText(model, leads),
      outcome.ignored ? h('span.tag', 'ignored') : outcome.unseen && h('span.tag.absent', absence(report.whole, source?.watched)),
    ];
  });
  const titles = ['Outcome', observedOnly(evidence) ? ' Observed' : ' Times', ' Share', '', estimated(evidence) ? ' 95% interval' : ' Range', ' Mispredicted', ' CPU', ' Each', 'Leads to', ''];
  return [
    h('div.title', clipped('code', decision.label), evidenceTag(evidence),
      clipped('span.faint', `${times(decision, true)}${observedOnly(evidence) ? '' : total === 1 ? ' time' : ' times'} in ${shortName(decision.function) || 'unknown code'}`),
      placeLink(decision), decision.address && clipped('span.faint', instruction(decision))),
    facts(titles, rows),
    h('aside',
      outcomes.length > rows.length && h('p', `${plural(outcomes.length - rows.length, 'rarer outcome')} not listed.`),
      move && h('p', `"${wayNamed(decision, move.outcome)}" moved from `, h('b', roughly(move.base_share)), ` (${interval(...move.base_interval)}) in the base to `,
        h('b', share(decision, { share: move.share })), ` (${interval(...move.interval)}).`, move.source_changed && ' The file has changed between them.'),
      explain(decision), decision.observed?.map((seen) => observations(seen, decision)), inlining(decision)),
  ];
}

/**
 * Returns what a zero that shows absence means.
 * @param {boolean} whole
 * @param {number} [watched]
 */
export function absence(whole, watched) {
  return whole ? 'never ran' : watched ? `not seen in ${duration(watched)}` : 'not seen';
}

/**
 * @param {Model} model
 * @param {Func} func
 */
export function functionDetail({ report }, func) {
  const { cpu_ns: cpu, source } = func;
  const steps = (func.hot_path ?? []).map((step) => {
    const decision = decisionAt(source, step);
    const time = decision?.outcomes.find((outcome) => outcome.name === step.outcome)?.cpu_ns ?? 0;
    return [[h('span.tag.way', wayNamed(decision, step.outcome)), ' ', h('code', decision?.label ?? step.kind)], duration(time), meter(time / (cpu ?? 1), 'time'), String(step.line)];
  });
  return [
    h('div.title', clipped('code', shortName(func.function), func.function), evidenceTag(func.evidence),
      h('span.faint', `${count(func.calls, func, true)} ${func.calls === 1 ? 'call' : 'calls'}`, !!cpu && ` · ${duration(cpu)} of CPU, ${percent(cpu, report.cpu_ns)} of all`),
      source && !!func.hotLine && link('a.hottest', sourceAddress(source, func.hotLine), `Hottest line: ${func.hotLine}`),
      func.unseen && h('span.tag.absent', absence(report.whole, source?.watched))),
    facts(['Its hot path', ' CPU', '', ' Line'], steps),
    h('aside', explain(func)),
  ];
}

/** @param {ValueSite} site */
export function siteDetail(site) {
  // Where some values were not kept, those that were may have been among them.
  const support = { evidence: site.other ? 'partial' : 'exact' };
  const rows = site.values.map(({ value, count: n, share: part }, i) =>
    [[h(`i.swatch.${way(i)}`), h('code', value)], count(n, support, true), share(support, { share: part }), meter(part, way(i))]);
  return [
    h('div.title', clipped('code', site.label), clipped('span.faint', `${plural(site.count, 'time')} in ${shortName(site.function)}`), placeLink(site)),
    facts([site.kind === 'trips' ? 'Iterations' : 'Type', ' Times', ' Share', ''], rows),
    site.other > 0 && h('p', `The value of ${plural(site.other, 'execution')} was not kept, so each count may be short by as much.`),
  ];
}
