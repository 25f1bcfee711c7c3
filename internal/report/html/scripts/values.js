// The frequent values of sites: dynamic types, and loops' iterations.

import { browse, functionColumn, placeColumn } from './browse.js';
import { siteDetail } from './detail.js';
import { clipped, h } from './dom.js';
import { share, stacked } from './evidence.js';
import { abridged, shortName } from './format.js';

/** @import { Model, ValueSite } from './model.js' */

/** @type {Record<string, string>} */
const kinds = { call: 'interface call', assert: 'type assertion', typeswitch: 'type switch', trips: 'loop iterations' };

/**
 * Draws a site's values, and names the most frequent.
 * @param {ValueSite} site
 */
export function spread({ values, other, kind }) {
  const [top] = values;
  const bar = stacked(values.map((value) => value.share));
  if (other) bar.classList.add('gappy');
  if (!top) return h('span.leaning.faint', bar, other ? 'none kept' : 'no values');
  const name = kind === 'trips' ? `${top.value} ${top.value === '1' ? 'trip' : 'trips'}` : shortName(top.value);
  return h('span.leaning', bar, h('span.clip', share({ evidence: other ? 'partial' : 'exact' }, top), h('span.faint', ` ${name}`)));
}

/** @param {Model} model */
export function valuesView({ values }) {
  /** @type {import('./table.js').Column<ValueSite>[]} */
  const columns = [
    { title: 'Site', width: '160px', grow: 4, cell: (site) => clipped('code', site.label), key: (site) => site.label },
    { title: 'Kind', width: '110px', cell: (site) => clipped('span.faint', kinds[site.kind] ?? site.kind), key: (site) => site.kind },
    { title: 'Most frequent', width: '240px', grow: 4, cell: spread, key: (site) => site.values[0]?.share ?? NaN },
    { title: 'Times', width: '64px', figure: true, cell: (site) => abridged(site.count), key: (site) => site.count },
    functionColumn, placeColumn,
  ];
  const table = {
    columns, order: '-Times', detail: siteDetail,
    text: (/** @type {ValueSite} */ site) => `${site.label} ${site.function} ${kinds[site.kind]} ${site.values.map(({ value }) => value).join(' ')}`,
  };
  return browse('Search sites and values', [
    { id: 'all', title: 'All', items: values, ...table },
    { id: 'steady', title: 'Steady', explanation: 'Sites that nearly always have the same value.', items: values.filter((site) => site.steady), ...table },
  ]);
}
