// Unpacks the report, and shows the view that the address names.

import { decisionsView } from './decisions.js';
import { fill, h, link, nothing, set } from './dom.js';
import { FlameView } from './flame.js';
import { visible } from './format.js';
import { linesView } from './lines.js';
import { machineView } from './machine.js';
import { connect } from './model.js';
import { overview } from './overview.js';
import { current, excuse } from './route.js';
import { SourceView } from './source.js';
import { unpack } from './unpack.js';
import { unseenView } from './unseen.js';
import { valuesView } from './values.js';

/** @import { Model } from './model.js' */
/** @import { View } from './route.js' */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const main = byId('main');
const keys = /** @type {HTMLDialogElement} */ (byId('keys'));

/**
 * Returns the views that a report has something for. Each is made when it is first shown.
 * @param {Model} model
 */
function viewsOf(model) {
  /** @type {[string, string, unknown, (model: Model) => View][]} */
  const all = [
    ['overview', 'Overview', true, overview],
    ['flame', 'Flame graph', model.report.cpu_ns, () => new FlameView(model)],
    ['decisions', 'Decisions', model.decisions.length, decisionsView],
    ['source', 'Source', model.files.length || model.report.cpu_ns || model.decisions.length, () => (model.files.length ? new SourceView(model) : linesView(model))],
    ['unseen', model.report.whole ? 'Never ran' : 'Not seen', model.files.length, unseenView],
    ['values', 'Values', model.values.length, valuesView],
    ['machine', 'Machine code', model.decisions.some((decision) => decision.address) || model.calls.length + model.paths.length + model.misses.length, machineView],
  ];
  return all
    .filter(([, , present]) => present)
    .map(([id, title, , make]) => ({ id, title, make, tab: link('a', '#' + id, title), made: /** @type {View | undefined} */ (undefined) }));
}

/** @param {Model} model */
function start(model) {
  const target = model.report.target ?? 'Profile';
  const views = viewsOf(model);
  set(fill(byId('target'), target), { title: target });
  fill(byId('views'), views.map((view) => view.tab));

  /** @type {(typeof views)[number] | undefined} */
  let showing;
  const route = async () => {
    const { view: id, state } = current();
    // A view opens as it was left.
    if (showing) showing.tab.setAttribute('href', lastAddress.startsWith('#' + showing.id) ? lastAddress : '#' + showing.id);
    const wanted = (showing = views.find((view) => view.id === id) ?? views[0]);
    excuse(id && id !== wanted.id && `This report has no view "${id}".`);
    main.ariaBusy = 'true';
    wanted.made ??= wanted.make(model);
    if (!wanted.made.element.isConnected) main.append(set(wanted.made.element, { 'aria-label': wanted.title }));
    for (const view of views) {
      set(view.tab, { 'aria-current': view === wanted ? 'page' : undefined });
      if (view.made) view.made.element.hidden = view !== wanted;
    }
    document.title = visible(`${wanted.title} · ${target} · branchd`);
    await wanted.made.show(state);
    main.ariaBusy = 'false';
  };
  let lastAddress = '';
  // The tab of the view that is showing holds an older state of it.
  for (const view of views) view.tab.addEventListener('click', (event) => view === showing && event.preventDefault());
  addEventListener('hashchange', (event) => {
    lastAddress = new URL(event.oldURL).hash;
    route();
  });
  addEventListener('keydown', (event) => {
    const typing = event.target instanceof Element && event.target.matches('input[type=search], select');
    if (typing || keys.open || event.altKey || event.ctrlKey || event.metaKey) return;
    if (/^[1-9]$/.test(event.key)) views[Number(event.key) - 1]?.tab.click();
    else if (event.key === '/') [...(showing?.made?.element.querySelectorAll('input[type=search]') ?? [])].filter((box) => box instanceof HTMLInputElement).at(-1)?.select();
    else if (event.key === 't') switchTheme();
    else if (event.key === '?') keys.showModal();
    else return;
    event.preventDefault();
  });
  return route();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = dark ? 'light' : 'dark';
}

byId('theme').addEventListener('click', switchTheme);
byId('help').addEventListener('click', () => keys.showModal());

Promise.all([unpack('report'), unpack('outline'), unpack('heads')])
  .then(([report, outline, heads]) => start(connect(report, outline, heads)))
  .catch((error) => {
    fill(main, nothing('This report cannot be shown', 'The file is damaged, or the browser is older than 2024. Make it again with ',
      h('code', 'branchd report --format html'), `. (${error})`)).ariaBusy = 'false';
  });
