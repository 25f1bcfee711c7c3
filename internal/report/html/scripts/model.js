// Connects the report's lists, so that each thing knows its file, and each answer its decision.

import { shortName } from './format.js';

/** @import * as json from './report.js' */

/**
 * @typedef {object} Place
 * @property {File} [source] The counted file that it is in, if any.
 * @property {string} path Its file's name, as it is shown.
 * @property {number} line
 * @property {number} [column]
 */

/**
 * @typedef {object} Known
 * @property {number} index
 * @property {string} name
 * @property {string} [version] Its build and hash, if the report has other versions of it.
 * @property {string} hash
 * @property {string} path Its name, as it is shown.
 * @property {string} origin The path that it was built or loaded from.
 * @property {number} watched
 * @property {number} [bound]
 * @property {Func[]} funcs
 * @property {Decision[]} decisions In the order of the report.
 * @property {ValueSite[]} values
 */

/** @typedef {Known & json.Head} File */
/** @typedef {json.Outcome} Outcome */
/** @typedef {json.Func & Place & {hotLine?: number}} Func */
/** @typedef {json.ValueSite & Place & {label: string}} ValueSite */
/** @typedef {json.Decision & Place & {label: string, total: number, top: Outcome, move?: json.Move, missed?: string[]}} Decision */

/**
 * A function, or an outcome in one, as a frame of the flame graph.
 * @typedef {object} Stop
 * @property {string} function
 * @property {string} name The function's short name, or an outcome's condition.
 * @property {string} where
 * @property {number} line
 * @property {File} [source]
 * @property {boolean} [counted]
 * @property {string} [layer] `kernel` or `process`, unless it is the user's code.
 * @property {number} [column]
 * @property {string} [kind]
 * @property {string} [outcome]
 * @property {string} [way] The outcome, as it is shown.
 * @property {number} [cpu_ns] A function's time in all stacks.
 * @property {number} [hot_line]
 * @property {Decision} [decision]
 */

/** @typedef {ReturnType<typeof connect>} Model */

/**
 * Tells an instruction that was observed from anything that was counted.
 * @param {{address?: string, evidence?: string}} thing
 */
export const sampled = ({ address, evidence = 'lbr' }) => !!address && ['lbr', 'probe'].includes(evidence);

/** @param {{hash?: string, build?: string}} file */
const versionOf = ({ hash = '', build = '' }) => build + hash;

/**
 * Returns a decision much as it reads in the source.
 * @param {{kind: string, text?: string}} decision
 */
function condition({ kind, text }) {
  if (!text) return kind;
  if (kind === 'loop') return `for ${text}`;
  return ['if', 'switch', 'select', 'range'].includes(kind) ? `${kind} ${text}` : text;
}

/**
 * Returns an outcome as it is shown: a clause by what it matches, rather than by its number. A profile
 * stores no literal, so without the source that may be unknown, and then "#" tells the number from a value.
 * @param {{name: string, text?: string}} outcome
 */
export function wayOf({ name, text }) {
  if (!name.startsWith('case ')) return name;
  return !text || (text.includes('…') && /^[…"'`/, ]*$/.test(text)) ? name.replace(' ', ' #') : `case ${text}`;
}

/**
 * Returns the same for an outcome that is known by its name.
 * @param {json.Decision | undefined} decision
 * @param {string} name
 */
export function wayNamed(decision, name) {
  return wayOf(decision?.outcomes.find((outcome) => outcome.name === name) ?? { name });
}

/**
 * Returns a line of a stop's file, as "file:line".
 * @param {Stop} stop
 * @param {number} line
 */
export const atLine = ({ where }, line) => `${where.replace(/:\d+$/, '')}:${line}`;

/**
 * It adds to the report's own objects: there can be too many to copy.
 * @param {json.Report} report
 * @param {json.Outline} outline
 * @param {json.Head[]} heads
 */
export function connect(report, outline, heads) {
  const all = report.files;
  /** @type {File[]} */
  const files = all.map((file, index) => ({
    ...heads[index], index, name: file.file, hash: versionOf(file), origin: file.path, path: file.file.slice(outline.root.length), watched: file.watched_ns, bound: file.bound,
    version: all[index - 1]?.file === file.file || all[index + 1]?.file === file.file ? versionOf(file) : undefined,
    funcs: [], decisions: [], values: [],
  }));
  const byName = new Map(files.map((file) => [file.name + (file.version ?? ''), file]));
  // An instruction names its file as a frame does, and in no particular version.
  const byPath = new Map(files.filter((file) => !file.version).map((file) => [file.origin, file]));

  /**
   * @template {{file: string, hash?: string, build?: string, line: number, address?: string, evidence?: string}} T
   * @param {T} thing
   * @returns {T & Place}
   */
  function place(thing) {
    const source = sampled(thing) ? (thing.file && byPath.get(thing.file)) || undefined : byName.get(thing.file + versionOf(thing));
    return Object.assign(thing, { source, path: source?.path ?? thing.file });
  }

  for (const func of report.functions) place(func).source?.funcs.push(/** @type {Func} */ (func));
  const values = (report.values ?? []).map((site) => Object.assign(place(site), { label: site.text || site.kind }));
  for (const site of values) site.source?.values.push(site);

  /** @type {Decision[]} */
  const decisions = report.decisions.map((decision) => {
    let [total, top] = [0, decision.outcomes[0]];
    for (const outcome of decision.outcomes) {
      total += outcome.count;
      if (outcome.count > top.count) top = outcome;
    }
    return Object.assign(place(decision), { label: condition(decision), total, top });
  });
  /** @type {Map<File | string | undefined, Map<string, Decision>>} */
  const index = new Map();
  /** @param {{line: number, column?: number, kind?: string, address?: string, build_id?: string}} at */
  const key = (at) => (at.address ? `${at.address} ${at.build_id}` : `${at.line}:${at.column ?? 0} ${at.kind}`);
  for (const decision of decisions) {
    const home = decision.binary ?? decision.source;
    index.set(home, (index.get(home) ?? new Map()).set(key(decision), decision));
    if (sampled(decision)) continue;
    decision.source?.decisions.push(decision);
    // A stop names a jump in a listing by its line.
    if (decision.address) index.set(decision.source, (index.get(decision.source) ?? new Map()).set(key({ ...decision, address: '' }), decision));
  }

  /** @type {Stop[]} */
  const stops = (outline.stops ?? []).map((stop) => {
    const source = files[stop.file];
    const decision = source && stop.outcome ? index.get(source)?.get(key(stop)) : undefined;
    const func = stop.hot_line ? source?.funcs.find(({ line }) => line === stop.line) : undefined;
    // Top-level code, or a closure, can begin on the same line.
    if (func && (!func.hotLine || func.function === stop.function)) func.hotLine = stop.hot_line;
    return { ...stop, source, decision, way: stop.outcome && wayNamed(decision, stop.outcome), name: decision?.label ?? stop.kind ?? shortName(stop.function) };
  });

  /** @param {json.Named} entry */
  const decisionOf = (entry) => index.get(entry.binary ?? place(entry).source)?.get(key(entry));
  const named = (/** @type {json.Named[]} */ entries = []) => entries.map(decisionOf).filter((decision) => !!decision);
  const { answers } = report;
  for (const move of answers.moved ?? []) Object.assign(decisionOf(move) ?? {}, { move });
  for (const entry of answers.unseen_outcomes ?? []) Object.assign(decisionOf(entry) ?? {}, { missed: entry.outcomes });

  return {
    report, outline, files, values, stops,
    /** Hottest first. Observations are not executions, so jumps follow the source's decisions. */
    decisions: decisions.sort((a, b) => Number(sampled(a)) - Number(sampled(b)) || b.total - a.total),
    balanced: named(answers.balanced),
    oneWay: named(answers.one_way),
    moved: named(answers.moved),
    unseenOutcomes: named(answers.unseen_outcomes),
    unseenFunctions: (answers.unseen_functions ?? []).map(place),
    calls: (report.indirect_calls ?? []).map(place),
    paths: (report.jump_paths ?? []).map(place),
    misses: (report.misses ?? []).map(place),
  };
}
