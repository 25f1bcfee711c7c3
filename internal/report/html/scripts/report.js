// The shapes of what the page holds. docs/reports.md describes the Report, and package
// report the Outline and the Head. Lists that are empty may be missing.

/** @typedef {[low: number, high: number]} Interval */
/** @typedef {{total: number, seen: number, unseen: number, at_most?: number}} Tally */
/** @typedef {{file: string, hash?: string, line: number, column: number, function: string}} Position */
/** @typedef {{function: string, file: string, line: number}} Frame */
/** @typedef {Frame & {binary: string, address: string, inlined_into?: Frame[]}} Instruction */
/** @typedef {{evidence: string, kind?: string, bound?: number, margin?: number}} Support */
/** @typedef {{line: number, column: number, kind: string, outcome: string}} Step */

/**
 * @typedef {object} Outcome
 * @property {string} name
 * @property {string} [text]
 * @property {number} count
 * @property {number} [share]
 * @property {Interval} [interval]
 * @property {boolean} [unseen]
 * @property {boolean} [ignored]
 * @property {number} [cpu_ns]
 * @property {number} [ns_per_execution]
 * @property {Step & {file: string}} [leads_to]
 */

/**
 * @typedef {object} Observed
 * @property {string} evidence
 * @property {number} observations
 * @property {number} effective
 * @property {number} [mispredict_rate]
 * @property {Interval} [mispredict_interval]
 * @property {{name: string, count: number, share: number, interval: Interval, mispredicts?: number}[]} outcomes
 */

/** @typedef {Position & Support & Partial<Instruction> & {kind: string, text?: string}} Named What names a decision. */
/** @typedef {Named & {cpu_ns?: number, outcomes: Outcome[], observed?: Observed[]}} Decision */
/** @typedef {Position & Support & {calls: number, unseen?: boolean, ignored?: boolean, cpu_ns?: number, hot_path?: Step[]}} Func */
/** @typedef {{value: string, count: number, share: number}} Value */
/** @typedef {Position & {kind: string, text?: string, count: number, steady: boolean, other: number, values: Value[]}} ValueSite */
/** @typedef {Instruction & {observations: number, targets: (Instruction & {count: number, share: number, mispredicts?: number})[]}} IndirectCall */
/** @typedef {Instruction & {steps: {address: string, outcome: string, file?: string, line?: number, share?: number}[]}} JumpPath */
/** @typedef {Named & {outcome: string, share: number, interval: Interval, base_share: number, base_interval: Interval, source_changed?: boolean}} Move */

/**
 * @typedef {object} Answers
 * @property {Named[]} [balanced]
 * @property {(Named & {watched_ns: number})[]} [one_way]
 * @property {(Position & {last_line: number, bound?: number, watched_ns: number})[]} [unseen_functions]
 * @property {(Named & {outcomes: string[], watched_ns: number})[]} [unseen_outcomes]
 * @property {Move[]} [moved]
 * @property {{target?: string, compared: number, unmatched: number, unsure: number, changed_files?: string[]}} [base]
 */

/**
 * @typedef {object} Report
 * @property {string} [target]
 * @property {string} [start]
 * @property {number} duration_ns
 * @property {boolean} whole
 * @property {string} [event]
 * @property {number} samples
 * @property {number} cpu_ns
 * @property {{source: string, records: number}} [branch_records]
 * @property {{lines: Tally, functions: Tally, outcomes: Tally}} coverage
 * @property {{file: string, path: string, hash: string, build?: string, watched_ns: number, bound?: number}[]} files
 * @property {Func[]} functions
 * @property {Decision[]} decisions
 * @property {ValueSite[]} [values]
 * @property {IndirectCall[]} [indirect_calls]
 * @property {JumpPath[]} [jump_paths]
 * @property {(Instruction & {count: number})[]} [misses]
 * @property {Answers} answers
 */

/**
 * @typedef {object} Outline
 * @property {string} root
 * @property {string} absence
 * @property {string} unseen
 * @property {string[]} [remarks]
 * @property {number} period_ns
 * @property {string} usage
 * @property {{name: string, pids: string, cpu_ns: number, system_ns: number}[]} [processes]
 * @property {({function: string, where: string, file: number, counted?: boolean, line: number, cpu_ns?: number, hot_line?: number} & Partial<Step>)[]} [stops]
 * @property {number[]} [tree]
 * @property {{stop: number, cpu_ns: number}[]} [hot_path]
 * @property {{stop: number, cpu_ns: number, self_ns: number, system_ns?: number}[]} [hottest]
 * @property {(Frame & {cpu_ns: number, self_ns: number})[]} [hot_lines]
 */

/** @typedef {{source: string, cpu_ns: number, lines: Tally, functions: Tally, outcomes: Tally}} Head */

export {};
