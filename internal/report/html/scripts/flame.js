// The flame graph: callers on top, and between a function and its callees the outcomes that led there.

import { evidenceTag, outcomeCount, outcomeShare } from './evidence.js';
import { button, clipped, fill, h, link, menu, searchBox, set, tail } from './dom.js';
import { duration, percent, unqualified } from './format.js';
import { Matches } from './matches.js';
import { advance, excuse, openSource, remember, sourceAddress } from './route.js';
import { grow, walk, withoutGuards } from './tree.js';
import { findZoom, zoomState } from './zoom.js';

/** @import { Model, Stop } from './model.js' */
/** @import { Node, Shape } from './tree.js' */

// In pixels. A shallow graph has room for taller rows.
const [lowestRow, tallestRow] = [22, 32];
const characterWidth = 7.2;
// Narrower frames are left out until they are zoomed to, and so are the narrowest of too many.
const narrowest = 2;
const mostFrames = 3000;
// A taller graph starts without the outcomes that tell little.
const comfortableDepth = 30;
const layers = [['kernel', 'Kernel'], ['process', 'Process']];
const outcomeChoices = /** @type {const} */ (['all', 'telling', 'none']);
/** @type {Partial<Shape>[]} What brings back the frames that a shape leaves out, the mildest change first. */
const unshapings = [{ trim: false }, { fold: false }, { outcomes: 'all' }];

export class FlameView {
  #model;
  #graph = set(h('div.graph'), { role: 'tree', tabindex: 0, 'aria-label': 'Flame graph' });
  #scroller = h('div.scroll', this.#graph);
  #status = h('div.status');
  #found = set(h('span.faint'), { role: 'status' });
  #search = searchBox('Find a function or condition', () => {
    this.#find();
    this.#step('search');
  }, () => this.#graph.focus());
  #outcomes = menu('Outcomes to show', ['All outcomes', 'Outcomes that divide time', 'Functions only'], () => this.#obeyControls());
  #fold = this.#checkbox();
  #trim = this.#checkbox();
  #reset = button('button', () => this.#zoomTo(this.#root), 'Zoom out');
  #reveal = button('button', () => {
    this.#unshape(() => this.#hidesMatches());
    this.#step();
    this.#graph.focus({ preventScroll: true });
  }, 'Show hidden matches');
  /** @type {Map<Node, HTMLElement>} In the order of a walk, so left to right within a row. */
  #frames = new Map();
  /** @type {Matches | undefined} */
  #matches;
  #rowHeight = lowestRow;
  /** The width that it was last drawn for. */
  #width = 0;
  /** The shape that it starts in, and the one that it has. */
  #usual;
  #shape;
  #root;
  #zoom;
  #selected;

  /** @param {Model} model */
  constructor(model) {
    this.#model = model;
    const counted = model.stops.some((stop) => stop.counted);
    this.#usual = this.#shape = /** @type {Shape} */ ({ outcomes: 'all', fold: true, trim: counted });
    this.#root = this.#grow();
    let depth = 0;
    walk(this.#root, (node) => {
      depth = Math.max(depth, node.depth);
      return node.total > this.#root.total / 100;
    });
    if (counted && depth > comfortableDepth) {
      this.#usual.outcomes = 'telling';
      this.#root = withoutGuards(this.#root);
    }
    this.#zoom = this.#selected = this.#root;

    const key = (/** @type {string} */ kind, /** @type {string} */ name) => h('span', h(`i.swatch.${kind}`), name);
    const tools = h('div.tools', this.#search, counted && this.#outcomes, h('label', this.#fold, 'Fold recursion'),
      counted && h('label', this.#trim, 'Start at counted code'), this.#reset, this.#found, this.#reveal,
      h('span.legend', key('hot', 'Hot path'), counted && [key('counted', 'Counted'), key('outcome', 'Outcome'), key('other', 'Other')],
        layers.filter(([layer]) => model.stops.some((stop) => stop.layer === layer)).map(([layer, name]) => key(layer, name))));
    this.element = h(counted ? 'section.flame' : 'section.flame.uncounted', tools, this.#scroller, this.#status);

    this.#graph.addEventListener('keydown', (event) => this.#press(event));
    this.#graph.addEventListener('click', (event) => this.#zoomTo(this.#nodeAt(event) ?? this.#zoom));
    this.#graph.addEventListener('mouseover', (event) => this.#describe(this.#nodeAt(event) ?? this.#selected));
    this.#graph.addEventListener('mouseleave', () => this.#describe(this.#selected));
    new ResizeObserver(() => this.#graph.clientWidth && this.#graph.clientWidth !== this.#width && this.#draw()).observe(this.#scroller);
  }

  /** @param {URLSearchParams} state */
  show(state) {
    const { outcomes, fold, trim } = this.#usual;
    const flag = (/** @type {string} */ name, /** @type {boolean} */ usual) => (state.has(name) ? state.get(name) !== 'no' : usual);
    this.#reshape({ outcomes: outcomeChoices.find((choice) => choice === state.get('outcomes')) ?? outcomes, fold: flag('fold', fold), trim: trim && flag('trim', trim) });
    this.#search.value = state.get('q') ?? '';
    this.#find();

    const [name, via] = [state.get('zoom'), state.get('via')];
    const wanted = () => (name ? findZoom(this.#root, name, via) : this.#root);
    // A link that names no shape gets one that has its frames.
    if (!['outcomes', 'fold', 'trim'].some((part) => state.has(part))) this.#unshape(() => this.#hidesMatches() || !wanted());
    const zoom = wanted();
    if (!zoom) excuse(`The flame graph has no frame "${name}".`);
    else if (via && via !== zoomState(zoom)?.via) excuse(`No frame "${name}" has the callers that the link names. This is the widest.`);
    if (zoom !== this.#zoom) this.#zoom = this.#selected = zoom ?? this.#root;
    this.#draw();
    remember(this.#state());
    this.#focus();
  }

  /** A search or a zoom means frames of one shape, so the shape goes with them. */
  #state() {
    const place = { q: this.#search.value, ...zoomState(this.#zoom) };
    if (!place.q && !place.zoom && alike(this.#shape, this.#usual)) return {};
    const { outcomes, fold, trim } = this.#shape;
    return { ...place, outcomes, fold: fold ? 'yes' : 'no', trim: trim ? 'yes' : 'no' };
  }

  /**
   * Shows what the reader has changed, as a step that Back undoes.
   * @param {string} [kind]
   */
  #step(kind) {
    this.#draw();
    advance(this.#state(), kind);
  }

  #checkbox() {
    const box = set(document.createElement('input'), { type: 'checkbox' });
    box.addEventListener('change', () => this.#obeyControls());
    return box;
  }

  #obeyControls() {
    this.#reshape({ outcomes: outcomeChoices[this.#outcomes.selectedIndex], fold: this.#fold.checked, trim: this.#trim.checked });
    this.#step();
  }

  #grow() {
    return grow(this.#model.outline.tree ?? [], this.#model.stops, this.#shape);
  }

  /** @param {Shape} shape */
  #reshape(shape) {
    this.#outcomes.selectedIndex = outcomeChoices.indexOf(shape.outcomes);
    this.#fold.checked = shape.fold;
    this.#trim.checked = shape.trim;
    if (alike(shape, this.#shape)) return;
    this.#shape = shape;
    this.#root = this.#zoom = this.#selected = this.#grow();
  }

  /**
   * Brings back frames for as long as some are lacking.
   * @param {() => boolean} lacking
   */
  #unshape(lacking) {
    for (const change of unshapings) if (lacking()) this.#reshape({ ...this.#shape, ...change });
  }

  #hidesMatches() {
    return !!this.#matches?.hiddenIn(this.#root);
  }

  #find() {
    const query = this.#search.value.trim();
    this.#matches = query ? new Matches(this.#model, query) : undefined;
    fill(this.#found, this.#matches?.toString());
  }

  /** @param {Node} node */
  #zoomTo(node, selected = node) {
    this.#zoom = node;
    this.#selected = selected;
    this.#step();
    this.#focus();
  }

  #focus() {
    this.#graph.focus({ preventScroll: true });
    this.#frames.get(this.#selected)?.scrollIntoView({ block: 'nearest' });
  }

  #draw() {
    const zoom = this.#zoom;
    this.#reveal.hidden = !this.#hidesMatches();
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
    const spare = room - name.length - (stop.way ? stop.way.length + 2 : 0);
    const frame = h(`div.frame.${stop.outcome ? 'outcome' : stop.counted ? 'counted' : stop.layer ?? 'other'}`,
      room > 3 && h('span.clip', stop.way && h('b', stop.way), name), (spare > 5 || room > 40) && h('small', share));
    frame.classList.toggle('hot', node.hot);
    frame.classList.toggle('above', node.depth < zoom.depth);
    if (this.#matches) frame.classList.add(this.#matches.stops.has(stop) ? 'match' : 'dim');
    frame.style.top = `${node.depth * this.#rowHeight}px`;
    frame.style.left = `${Math.max((100 * (node.left - zoom.left)) / zoom.total, 0)}%`;
    frame.style.width = `${Math.min((100 * node.total) / zoom.total, 100)}%`;
    return set(frame, { role: 'treeitem', 'aria-level': node.depth + 1, 'aria-label': `${stop.way ? `[${stop.way}] ` : ''}${stop.name}, ${share}` });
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
    const everywhere = (outcome ?? stop).cpu_ns;
    fill(this.#status,
      h('div.title', stop.way && clipped('span.tag.way', stop.way), clipped('code', stop.outcome ? stop.name : stop.function),
        stop.source ? set(tail('a.place', stop.where), { href: sourceAddress(stop.source, stop.line, stop.column) }) : tail('span.place.faint', stop.where), hottestLine(stop)),
      h('div.facts', fact('under this frame', total), fact('here', self), !!everywhere && fact('in all stacks', everywhere),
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
      this.#zoomTo(this.#root, node);
    } else if (event.key === 's' || event.key === 'h') {
      const hot = event.key === 'h' && functionAround(node).stop.hot_line;
      openSource(hot ? { source: stop.source, line: hot } : stop);
    } else {
      return;
    }
    event.preventDefault();
  }
}

/**
 * @param {Shape} a
 * @param {Shape} b
 */
function alike(a, b) {
  return a.outcomes === b.outcomes && a.fold === b.fold && a.trim === b.trim;
}

/** @param {Node} node */
function functionAround(node) {
  while (node.stop.outcome && node.parent) node = node.parent;
  return node;
}

/** @param {Stop} stop */
function hottestLine(stop) {
  const { source, hot_line: line } = stop;
  if (!line) return undefined;
  return source ? link('a.hottest', sourceAddress(source, line), `Hottest line: ${line}`) : h('span.hottest.faint', `Hottest line: ${line}`);
}
