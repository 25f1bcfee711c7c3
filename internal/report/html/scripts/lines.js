// What stands for the source view in a report without counters: why it has no source, and the hottest lines.

import { browse, functionColumn, placeColumn } from './browse.js';
import { h, nothing } from './dom.js';
import { duration, percent } from './format.js';
import { uncounted } from './route.js';

/** @import { Model } from './model.js' */
/** @import { Column } from './table.js' */

const title = 'This report has no source';
const reason = `${uncounted} This profile has no counters, so it names files and lines but cannot vouch for their text. ` +
  'Go gets counters from "branchd go build", and JavaScript from "branchd exec".';

/**
 * @param {Model} model
 * @returns {import('./route.js').View}
 */
export function linesView({ report, outline }) {
  const lines = (outline.hot_lines ?? []).map((line) => ({ ...line, path: line.file }));
  if (!lines.length) return { element: h('section', nothing(title, reason)), show() {} };
  /**
   * @param {string} name
   * @param {'self_ns' | 'cpu_ns'} field
   * @returns {Column<(typeof lines)[number]>}
   */
  const timeColumn = (name, field) => ({
    title: name, width: '13ch', figure: true, key: (line) => line[field],
    cell: (line) => [h('span.faint', duration(line[field])), percent(line[field], report.cpu_ns)],
  });
  return browse('Search lines', [{
    id: 'lines', title: 'Hottest lines', explanation: `${title}. ${reason}`, items: lines, order: '-Own CPU', text: (line) => line.function,
    columns: [functionColumn, placeColumn, timeColumn('Own CPU', 'self_ns'), timeColumn('With callees', 'cpu_ns')],
  }]);
}
