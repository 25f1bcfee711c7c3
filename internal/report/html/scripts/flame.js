// The flame graph: callers on top, and between a function and its callees the outcomes that led there.

import { evidenceTag, outcomeCount, outcomeShare } from './evidence.js';
import { button, clipped, fill, h, link, matcher, menu, searchBox, set } from './dom.js';
import { duration, percent, unqualified } from './format.js';
import { sourceAddress } from './route.js';
import { grow, walk, withoutGuards } from './tree.js';

/** @import { Model, Stop } from './model.js' */
/** @import { Node } from './tree.js' */

// In pixels. A shallow graph has room for taller rows.
const [lowestRow, tallestRow] = [22, 32];
const characterWidth = 7.2;
// Narrower frames are left out until they are zoomed to, and so are the narrowest of too many.
const narrowest = 2;
const mostFrames = 3000;
// A taller graph starts without the outcomes that tell little.
const comfortableDepth = 30;

export class FlameView {
  #model;
  #graph = set(h('div.graph'), { role: 'tree', tabindex: 0, 'aria-label': 'Flame graph' });
  #scroller = h('div.scroll', this.#graph);
  #status = h('div.status');
  #found = set(h('span.faint'), { role: 'status' });
  #search = searchBox('Find a function or condition', () => this.#find(), () => this.#graph.focus());
  #outcomes = menu('Outcomes to show', ['All outcomes', 'Outcomes that divide time', 'Functions only'], () => this.#reshape());
  #fold = this.#checkbox();
  #trim = this.#checkbox();
  #reset = button('button', () => this.#zoomTo(this.#root), 'Zoom out');
  /** @type {Map<Node, HTMLElement>} In the order of a walk, so left to right within a row. */
  #frames = new Map();
  /** @type {Set<Stop> | undefined} */
  #matches;
  #rowHeight = lowestRow;
  /** The width that it was last drawn for. */
  #width = 0;
  #root;
  #zoom;
  #selected;

  /** @param {Model} model */
  constructor(model) {
    this.#model = model;
    const counted = model.stops.some((stop) => stop.counted);
    this.#trim.checked = counted;
    this.#root = this.#grow();
    let depth = 0;
    walk(this.#root, (node) => {
      depth = Math.max(depth, node.depth);
      return node.total > this.#root.total / 100;
    });
    if (counted && depth > comfortableDepth) {
      this.#outcomes.selectedIndex = 1;
      this.#root = withoutGuards(this.#root);
    }
    this.#zoom = this.#selected = this.#root;

    const key = (/** @type {string} */ kind, /** @type {string} */ name) => h('span', h(`i.swatch.${kind}`), name);
    const tools = h('div.tools', this.#search, counted && this.#outcomes, h('label', this.#fold, 'Fold recursion'),
      counted && h('label', this.#trim, 'Start at counted code'), this.#reset, this.#found,
      h('span.legend', key('hot', 'Hot path'), counted && [key('counted', 'Counted'), key('outcome', 'Outcome'), key('other', 'Other')]));
    this.element = h(counted ? 'section.flame' : 'section.flame.uncounted', tools, this.#scroller, this.#status);

    this.#graph.addEventListener('keydown', (event) => this.#press(event));
    this.#graph.addEventListener('click', (event) => this.#zoomTo(this.#nodeAt(event) ?? this.#zoom));
    this.#graph.addEventListener('mouseover', (event) => this.#describe(this.#nodeAt(event) ?? this.#selected));
    this.#graph.addEventListener('mouseleave', () => this.#describe(this.#selected));
    new ResizeObserver(() => this.#graph.clientWidth && this.#graph.clientWidth !== this.#width && this.#draw()).observe(this.#scroller);
  }

  /** @param {URLSearchParams} state */
  show(state) {
    const query = state.get('q');
    this.#search.value = query ?? this.#search.value;
    // A link may name a function that stands above all counted code.
    if (!this.#find() && query && this.#trim.checked) this.#trim.click();
    this.#graph.focus({ preventScroll: true });
  }

  #checkbox() {
    const box = set(document.createElement('input'), { type: 'checkbox', checked: '' });
    box.addEventListener('change', () => this.#reshape());
    return box;
  }

  #grow() {
    const outcomes = /** @type {const} */ (['all', 'telling', 'none'])[this.#outcomes.selectedIndex];
    return grow(this.#model.outline.tree ?? [], this.#model.stops, { outcomes, fold: this.#fold.checked, trim: this.#trim.checked });
  }

  #reshape() {
    this.#root = this.#zoom = this.#selected = this.#grow();
    this.#find();
  }

  /** Marks the frames that match the search, and returns their time. */
  #find() {
    const query = this.#search.value.trim();
    const matches = matcher(query);
    const text = (/** @type {Stop} */ stop) => (stop.outcome ? `${stop.outcome} ${stop.name}` : stop.function) + ' ' + stop.where;
    this.#matches = query ? new Set(this.#model.stops.filter((stop) => matches(text(stop)))) : undefined;
    let time = 0;
    walk(this.#root, (node) => {
      if (!this.#matches?.has(node.stop)) return !!query;
      time += node.total;
      return false;
    });
    fill(this.#found, query && (time ? `${percent(time, this.#root.total)} of the time` : 'No match'));
    this.#draw();
    return time;
  }

  /** @param {Node} node */
  #zoomTo(node) {
    this.#zoom = this.#selected = node;
    this.#draw();
    this.#graph.focus({ preventScroll: true });
    this.#frames.get(node)?.scrollIntoView({ block: 'nearest' });
  }

  #draw() {
    const zoom = this.#zoom;
    this.#width = this.#graph.clientWidth;
    const pixel = zoom.total / (this.#width || innerWidth);
    /** @type {Node[]} */
    let nodes = [];
    walk(zoom, (node) => node.total >= narrowest * pixel && !!nodes.push(node));
    if (nodes.length > mostFrames) {
      const least = nodes.map((node) => node.total).sort((a, b) => b - a)[mostFrames];
      nodes = nodes.filter((node, i) => node.total > least || (node.total === zoom.total && i < mostFrames));
    }
    const rows = nodes.reduce((depth, node) => Math.max(depth, node.depth), 0) + 1;
    if (zoom === this.#root) this.#rowHeight = Math.max(lowestRow, Math.min(Math.floor(this.#scroller.clientHeight / (rows + 2)), tallestRow));
    this.#graph.style.setProperty('--row', `${this.#rowHeight - 1}px`);
    const above = [];
    for (let node = zoom.parent; node; node = node.parent) above.push(node);
    this.#frames = new Map([...above.reverse(), ...nodes].map((node, i) => [node, set(this.#frame(node, node.total / pixel), { id: `frame${i}` })]));
    fill(this.#graph, [...this.#frames.values()]);
    this.#graph.style.height = `${rows * this.#rowHeight}px`;
    set(this.#reset, { disabled: zoom === this.#root ? '' : undefined });
    this.#select(this.#frames.has(this.#selected) ? this.#selected : zoom);
  }

  /**
   * @param {Node} node
   * @param {number} pixels Its width.
   */
  #frame(node, pixels) {
    const { stop } = node;
    const zoom = this.#zoom;
    const share = percent(node.total, this.#root.total);
    const room = (pixels - 10) / characterWidth;
    const name = stop.outcome ? stop.name : unqualified(stop.name, room);
    const spare = room - name.length - (stop.outcome ? stop.outcome.length + 2 : 0);
    const frame = h(`div.frame.${stop.outcome ? 'outcome' : stop.counted ? 'counted' : 'other'}`,
      room > 3 && h('span.clip', stop.outcome && h('b', stop.outcome), name), (spare > 5 || room > 40) && h('small', share));
    frame.classList.toggle('hot', node.hot);
    frame.classList.toggle('above', node.depth < zoom.depth);
    if (this.#matches) frame.classList.add(this.#matches.has(stop) ? 'match' : 'dim');
    frame.style.top = `${node.depth * this.#rowHeight}px`;
    frame.style.left = `${Math.max((100 * (node.left - zoom.left)) / zoom.total, 0)}%`;
    frame.style.width = `${Math.min((100 * node.total) / zoom.total, 100)}%`;
    return set(frame, { role: 'treeitem', 'aria-level': node.depth + 1, 'aria-label': `${stop.outcome ? `[${stop.outcome}] ` : ''}${stop.name}, ${share}` });
  }

  /** @param {MouseEvent} event */
  #nodeAt(event) {
    const frame = event.target instanceof Element && event.target.closest('.frame');
    return [...this.#frames].find(([, element]) => element === frame)?.[0];
  }

  /** @param {Node} node */
  #select(node) {
    this.#frames.get(this.#selected)?.removeAttribute('aria-selected');
    this.#selected = node;
    this.#frames.get(node)?.setAttribute('aria-selected', 'true');
    set(this.#graph, { 'aria-activedescendant': this.#frames.get(node)?.id });
    this.#describe(node);
  }

  /** @param {Node} node */
  #describe({ stop, total, self }) {
    const fact = (/** @type {string} */ name, /** @type {number} */ time) =>
      h('span.fact', h('b', percent(time, this.#root.total)), ` ${name}`, h('span.faint', ` ${duration(time)}`));
    const { decision } = stop;
    const outcome = decision?.outcomes.find(({ name }) => name === stop.outcome);
    fill(this.#status,
      h('div.title', stop.outcome && h('span.tag.way', stop.outcome), clipped('code', stop.outcome ? stop.name : stop.function),
        stop.source ? link('a.clip', sourceAddress(stop.source, stop.line, stop.column), stop.where) : clipped('span.faint', stop.where)),
      h('div.facts', fact('in all', total), fact('here', self),
        decision && outcome && [h('span.fact', h('b', outcomeCount(decision, outcome)), ' times'), h('span.fact', `bias ${outcomeShare(decision, outcome)}`), evidenceTag(decision.evidence)]));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const node = this.#selected;
    const { stop } = node;
    const row = [...this.#frames.keys()].filter((other) => other.depth === node.depth);
    const child = node.children.find((other) => this.#frames.has(other));
    const [left, right] = [row[row.indexOf(node) - 1], row[row.indexOf(node) + 1]];
    /** @type {Record<string, Node | undefined>} */
    const moves = { ArrowUp: node.parent, k: node.parent, ArrowDown: child, j: child, ArrowLeft: left, ArrowRight: right, Home: this.#zoom };
    if (Object.hasOwn(moves, event.key)) {
      this.#select(moves[event.key] ?? node);
      this.#frames.get(this.#selected)?.scrollIntoView({ block: 'nearest' });
    } else if (event.key === 'Enter' || event.key === ' ') {
      this.#zoomTo(node);
    } else if (event.key === 'Escape') {
      this.#zoom = this.#root;
      this.#draw();
    } else if (event.key === 's' && stop.source) {
      location.hash = sourceAddress(stop.source, stop.line, stop.column);
    } else {
      return;
    }
    event.preventDefault();
  }
}
