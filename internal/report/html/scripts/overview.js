// The first page: what was profiled, where its time went, and the answers.

import { comparison, movement, questions } from './decisions.js';
import { clipped, h, link, set, tail } from './dom.js';
import { covered, leaning, meter, mispredictions, missRate, times } from './evidence.js';
import { abridged, baseName, duration, grouped, percent, plural, shortName } from './format.js';
import { atLine, sampled } from './model.js';
import { address, sourceAddress } from './route.js';
import { lengthOf, unseenWays } from './unseen.js';
import { spread } from './values.js';

/** @import { Child } from './dom.js' */
/** @import { Decision, Model, Place, Stop } from './model.js' */
/** @import { Tally } from './report.js' */

const listed = 5;

/** @param {Model} model */
export function overview(model) {
  const { report, outline } = model;
  const facts = [
    report.duration_ns > 0 && `${report.whole ? 'Ran' : 'Watched'} for ${duration(report.duration_ns)}`,
    report.start && `${report.start.slice(0, 10)} ${report.start.slice(11, 16)} UTC`,
    report.event && `sampled by ${report.event} every ${duration(outline.period_ns)}`,
    report.branch_records && `branches from ${report.branch_records.source}`,
    outline.root && `counted files in ${outline.root.replace(/\/$/, '')}`,
  ];
  // The rankings go under whichever side is shorter.
  const sides = [timeCards(model), answerCards(model)].map((cards) => cards.filter((card) => !!card));
  const height = (/** @type {HTMLElement[]} */ cards) => cards.reduce((rows, card) => rows + card.childElementCount + 2, 0);
  for (const ranking of rankingCards(model)) if (ranking) sides[Number(height(sides[1]) < height(sides[0]))].push(ranking);
  const stacks = sides.filter((cards) => cards.length);
  const element = set(h('section.overview', h('div.sheet',
    h('div', heading(report.target ?? 'Profile'), h('p.faint', facts.filter(Boolean).join(' · ')), outline.usage && h('p.faint', outline.usage)),
    tiles(model), remarks(model), h('div.cards', stacks.map((cards) => h('div.stack', cards))))), { tabindex: -1 });
  return { element, show: () => element.focus({ preventScroll: true }) };
}

/** @param {string} target A program's name, and then its pid or its arguments. */
function heading(target) {
  const end = target.indexOf(' ') >>> 0;
  return set(h('h1', target.slice(0, end), h('span', target.slice(end))), { title: target });
}

/** @param {Model} model */
function remarks({ outline, files }) {
  const lacking = files.filter((file) => file.source === 'missing' || file.source === 'changed').length;
  const own = lacking ? [`the source of ${grouped(lacking)} of ${plural(files.length, 'file')} is missing or has changed: name the folder of the version that was profiled with --source`] : [];
  const notes = [...(outline.remarks ?? []), ...own].map((note) => h('p', h('b', 'Note: '), note));
  const rest = notes.length > 4 ? notes.splice(3) : [];
  return notes.length > 0 && h('div.caution', notes, rest.length > 0 && h('details', h('summary', plural(rest.length, 'more note')), rest));
}

/** @param {Model} model */
function tiles({ report, decisions }) {
  const tile = (/** @type {string} */ title, /** @type {string} */ figure, /** @type {Child[]} */ ...below) =>
    h('div.tile', h('h2', title), h('b', figure), h('span.leaning', below));
  const coverage = (/** @type {string} */ title, /** @type {Tally} */ tally) =>
    tally.total > 0 && tile(`${title} ${report.whole ? 'covered' : 'seen'}`, covered(tally), `${abridged(tally.seen)} of ${abridged(tally.total)}`, meter(tally.seen / tally.total, 'way0'));
  const jumps = decisions.filter(sampled).length;
  const counted = decisions.length - jumps;
  return h('div.tiles',
    report.event && tile('CPU time', duration(report.cpu_ns), `in ${plural(report.samples, 'sample')}`),
    counted > 0 && tile('Decisions', grouped(counted), `in ${plural(report.files.length, 'file')}`),
    jumps > 0 && tile('Jumps observed', grouped(jumps), 'in machine code'),
    coverage('Lines', report.coverage.lines), coverage('Functions', report.coverage.functions), coverage('Branches', report.coverage.outcomes));
}

/**
 * @param {string} title
 * @param {string | undefined} explanation
 * @param {Child} more A link to the rest.
 * @param {Child[]} entries
 * @param {string} [otherwise] What to say if there are no entries. Without it, there is no card.
 */
function card(title, explanation, more, entries, otherwise) {
  if (!entries.length && !otherwise) return undefined;
  return h('section.card', h('header', h('h2', title), entries.length > 0 && more, explanation && h('p', explanation)), entries.length ? entries : h('p', otherwise));
}

/**
 * @param {Place} place
 * @param {Child[]} what
 * @param {Child[]} figures
 * @param {string} [elsewhere] Where it leads if its source is not among the report's files.
 */
function entry({ source, path, line, column }, what, figures, elsewhere = '#decisions') {
  const where = tail('span.where', path && `${baseName(path)}:${line}`, `${path}:${line}`);
  return link('a.entry', source ? sourceAddress(source, line, column) : elsewhere, h('span.what', what, where), figures);
}

/**
 * @param {Decision} decision
 * @param {Child} [figure]
 */
function decisionEntry(decision, figure = leaning(decision)) {
  const elsewhere = address('machine', { q: decision.address });
  return entry(decision, [clipped('code', decision.label)], [h('span.figure.faint', times(decision)), h('span.finding', figure)], elsewhere);
}

/**
 * Returns the first few decisions, but one of each line. Else one `if` would fill a card with its operators.
 * @param {Decision[]} decisions
 */
function fewOf(decisions, most = listed) {
  /** @type {Decision[]} */
  const few = [];
  for (const decision of decisions) {
    if (few.length === most) break;
    if (sampled(decision) || !few.some((other) => other.source === decision.source && other.line === decision.line)) few.push(decision);
  }
  return few;
}

/**
 * @param {unknown[]} items
 * @param {string} href
 */
const all = (items, href) => link('a', href, items.length > 1 ? `All ${grouped(items.length)} →` : 'Details →');

/** @type {(time: number, whole: number) => HTMLElement} */
const part = (time, whole) => h('span.leaning.part', meter(time / whole, 'time'), percent(time, whole));

/** @type {(time: number, whole: number) => string} */
const inKernel = (time, whole) => (time >= whole / 100 ? `${percent(time, whole)} in the kernel` : '');

/** @param {Model} model */
function timeCards({ report, outline, stops }) {
  /**
   * @param {Stop} stop
   * @param {number} time
   * @param {Child} [also]
   * @param {number} [line] Where in a function it leads, if not to its start.
   */
  const row = (stop, time, also, line) => {
    const where = line ? atLine(stop, line) : stop.where;
    const what = [stop.way && clipped('span.tag.way', stop.way), stop.outcome ? clipped('code', stop.name) : tail('code', stop.name, stop.function), tail('span.where', baseName(where), where)];
    const href = stop.source ? sourceAddress(stop.source, line ?? stop.line, stop.column) : address('flame', { q: stop.function });
    return link(stop.outcome ? 'a.entry.step' : 'a.entry', href, h('span.what', what), also, part(time, report.cpu_ns));
  };
  return [
    card('Hot path', 'The way that most time goes, from caller to callee.', link('a', '#flame', 'Flame graph →'),
      (outline.hot_path ?? []).map((step) => row(stops[step.stop], step.cpu_ns))),
    card('Hottest functions', 'By their own share of the CPU time, each at its hottest line.', undefined,
      (outline.hottest ?? []).map((f) => row(stops[f.stop], f.self_ns, h('span.figure.faint', [inKernel(f.system_ns ?? 0, report.cpu_ns), `${percent(f.cpu_ns, report.cpu_ns)} with callees`].filter(Boolean).join(', ')), stops[f.stop].hot_line))),
  ];
}

/** @param {Model} model */
function rankingCards({ report, outline, stops, decisions, values }) {
  const steady = values.filter((site) => site.steady);
  return [
    card('Processes', undefined, undefined, (outline.processes ?? []).map(({ name, pids, cpu_ns, system_ns }) =>
      link('a.entry', address('flame', { zoom: stops.find((stop) => stop.layer === 'process' && stop.function === name)?.function }),
        h('span.what', clipped('code', name), h('span.where', pids)), h('span.figure.faint', inKernel(system_ns, report.cpu_ns)), part(cpu_ns, report.cpu_ns)))),
    card('Hottest decisions', undefined, all(decisions, '#decisions'), fewOf(decisions).filter((d) => d.total).map((d) => decisionEntry(d))),
    card('Steady values', 'Sites that nearly always have the same value.', all(steady, '#values?only=steady'),
      steady.slice(0, listed).map((site) => entry(site, [clipped('code', site.label)], [h('span.figure.faint', abridged(site.count)), h('span.finding', spread(site))]))),
  ];
}

/** @param {Model} model */
function answerCards(model) {
  const { report, outline, files, decisions, balanced, oneWay, moved, unseenFunctions, unseenOutcomes } = model;
  const missed = (/** @type {Decision} */ d) => (mispredictions(d)?.mispredict_rate ?? 0) * (mispredictions(d)?.observations ?? 0);
  const mispredicted = decisions.filter(missed).sort((a, b) => missed(b) - missed(a));
  const { functions, outcomes } = report.coverage;
  const sure = [functions, outcomes].every((tally) => tally.seen + tally.unseen === tally.total);
  const none = sure ? 'None.' : 'None that this evidence can show.';
  // Those that went only one way are in the card above.
  const shown = fewOf(oneWay);
  const outcomesNext = fewOf(unseenOutcomes.filter((d) => !shown.includes(d)), Math.max(3, listed + 1 - unseenFunctions.length));
  const functionsFirst = unseenFunctions.slice(0, listed + 1 - outcomesNext.length);
  return [
    report.answers.base && card('Bias moved', comparison(model), all(moved, '#decisions?only=moved'), fewOf(moved).map((d) => decisionEntry(d, movement(d))), 'None by more than chance explains.'),
    decisions.length > 0 && card(questions.balanced.title, questions.balanced.explanation, all(balanced, '#decisions?only=balanced'), fewOf(balanced).map((d) => decisionEntry(d)), 'None.'),
    card('Mispredicted most', 'By hardware branch records, which hold only the jumps that were taken.', link('a', '#decisions?sort=-Mispredicted', 'By rate →'),
      fewOf(mispredicted).map((d) => decisionEntry(d, h('span', missRate(mispredictions(d)?.mispredict_rate), h('span.faint', ' mispredicted'))))),
    files.length > 0 && card(questions.oneWay.title, questions.oneWay.explanation, all(oneWay, '#decisions?only=one-way'), shown.map((d) => decisionEntry(d)), none),
    files.length > 0 && card(outline.absence, outline.unseen,
      link('a', '#unseen', 'All →'), [
        ...functionsFirst.map((func) => entry(func, [tail('code', shortName(func.function), func.function)],
          [h('span.finding', h('span.tag.absent', func.bound ? `0 ±${grouped(func.bound)} calls` : 'no calls'), h('span.faint', plural(lengthOf(func), 'line')))])),
        ...outcomesNext.map((d) => decisionEntry(d, clipped('span.tag.absent', `not ${unseenWays(d)}`))),
      ], unseenOutcomes.length ? 'See the decisions that went only one way.' : none),
    !files.length && h('section.card', h('header', h('h2', 'No counters here')),
      h('p', 'For exact branch counts and the code that did not run, build with ', h('code', 'branchd go build'), ' or start with ', h('code', 'branchd exec'), '.')),
  ];
}
