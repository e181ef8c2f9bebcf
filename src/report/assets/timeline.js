// The timeline: puts the drawing together, and knows what lies under the pointer and what is selected.

import { faultBox, paintAxis, paintFaults } from "./backdrop.js";
import { formatPlace, listing, tipContents } from "./details.js";
import { find } from "./dom.js";
import { formatDuration } from "./format.js";
import { barBox, paintLanes } from "./lanes.js";
import { arrowLine, lifeline, paintArrow, paintMessages } from "./messages.js";
import { Overview } from "./overview.js";
import { Pen } from "./paint.js";
import { clamp, firstWhere, itemsIn, layOut, readScene } from "./scene.js";
import { View, opening } from "./view.js";

/**
 * @import {Box, Frame} from "./paint.js"
 * @import {RunReport} from "./report.js"
 * @import {Item, Operation, Track} from "./scene.js"
 * @typedef {{item: Item, track: Track}} Choice
 */

/** How near the pointer must be, in pixels. */
const REACH = 5;

export class Timeline {
  canvas = find("#drawing", HTMLCanvasElement);
  /** What the tip describes. @type {Choice | null} */
  chosen = null;
  #pen = new Pen(this.canvas);
  #tip = find("#tip", HTMLElement);
  #listing = find("#listing", HTMLDetailsElement);
  #due = false;

  /** @param {RunReport} report */
  constructor(report) {
    this.scene = readScene(report.timeline);
    this.layout = layOut(this.scene, "");
    this.view = new View(this.scene);
    this.failed = report.verdict === "invalid";
    this.opening = opening(this.scene, this.failed);
    this.overview = new Overview(find("#overview", HTMLCanvasElement), this.scene, report.activity, this.view, () => this.choose(null));
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.#listing.addEventListener("toggle", () => this.redraw());
  }

  /** Where the tracks begin, after their names. */
  get left() {
    return this.canvas.clientWidth < 600 ? 64 : 104;
  }

  /** @param {number} x */
  placeAt(x) {
    return this.view.low + ((this.view.high - this.view.low) * (x - this.left)) / (this.canvas.clientWidth - this.left);
  }

  /** @param {string} key */
  filter(key) {
    this.layout = layOut(this.scene, key);
    this.choose(null);
  }

  /** @param {Choice | null} choice */
  choose(choice) {
    if (choice && choice.item !== this.chosen?.item) this.#tip.replaceChildren(...tipContents(this.scene, choice.item));
    this.chosen = choice;
    this.redraw();
  }

  /**
   * Chooses an item and brings it into view.
   * @param {Choice | null} choice
   */
  reveal(choice) {
    const { view } = this;
    if (choice && (choice.item.until < view.from || choice.item.start > view.to)) {
      view.pan((view.place(choice.item.start) - view.low) / (view.high - view.low) - 0.4);
    }
    this.choose(choice);
    requestAnimationFrame(() => this.#tip.scrollIntoView({ block: "nearest" }));
  }

  /** @param {Operation} operation */
  choiceOf(operation) {
    const track = this.layout.laneByNumber.get(operation.lane);
    return track?.items.includes(operation) ? { item: operation, track } : null;
  }

  /**
   * Moves the choice along its track, or to the nearest item of the next track that has any.
   * @param {number} across
   * @param {number} down
   */
  step(across, down) {
    const tracks = this.layout.tracks.filter((track) => track.items.length > 0);
    if (tracks.length === 0) return;
    if (!this.chosen) {
      const track = tracks.find((each) => itemsIn(each, this.view.from, this.view.to).length > 0) ?? tracks[0];
      return this.reveal({ track, item: itemsIn(track, this.view.from, this.view.to)[0] ?? track.items[0] });
    }
    const { item } = this.chosen;
    const track = tracks[clamp(tracks.indexOf(this.chosen.track) + down, 0, tracks.length - 1)];
    const time = Math.max(item.start, this.view.from);
    const index = track === this.chosen.track ? track.items.indexOf(item) + across : firstWhere(track.items.length, (at) => track.reach[at] >= time);
    this.reveal({ track, item: track.items[clamp(index, 0, track.items.length - 1)] });
  }

  /**
   * What lies nearest to a point of the canvas, if anything is near.
   * @param {number} x
   * @param {number} y
   */
  choiceAt(x, y) {
    const frame = this.#frame();
    const [from, to] = [x - 2 * REACH, x + 2 * REACH].map((edge) => this.view.time(this.placeAt(edge)));
    /** @type {Choice | null} */
    let choice = null;
    let nearest = REACH;
    for (const track of x < this.left ? [] : this.layout.tracks) {
      for (const item of itemsIn(track, from, to)) {
        const distance = item.type === "message" ? distanceToLine(x, y, arrowLine(frame, item)) : distanceToBox(x, y, boxOf(frame, { item, track }));
        if (distance <= nearest) [choice, nearest] = [{ item, track }, distance];
      }
    }
    return choice;
  }

  redraw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      this.#draw();
    });
  }

  /** @returns {Frame} */
  #frame() {
    const { scene, layout, view, left } = this;
    const right = this.canvas.clientWidth;
    const [low, scale] = [view.low, (right - left) / (view.high - view.low)];
    /** @type {Frame["x"]} */
    const x = view.squeezed.length > 0 ? (time) => left + (view.place(time) - low) * scale : (time) => left + (time - low) * scale;
    return { pen: this.#pen, scene, layout, left, right, from: view.from, to: view.to, x };
  }

  #draw() {
    const { scene, layout, view, chosen } = this;
    this.#pen.begin(layout.height);
    const frame = this.#frame();
    paintAxis(frame, view);
    paintFaults(frame);
    const names = paintLanes(frame);
    paintMessages(frame);
    if (chosen?.item.type === "message") paintArrow(frame, chosen.item, 3);
    else if (chosen) frame.pen.box(boxOf(frame, chosen), { stroke: "text", width: 2 });
    paintNames(frame, names);
    this.overview.paint(frame.left);
    this.#placeTip(frame);

    const [from, to] = [Math.max(frame.from, 0), Math.min(frame.to, scene.end)];
    const ends = [from, to].map((time) => formatPlace(scene, time, Math.min(to - from, time) / 100));
    const length = !scene.timed ? "" : `${formatDuration(to - from)}${scene.axis === "simulated" ? " of simulated time" : ""}, `;
    find("#range", HTMLOutputElement).value = `${length}from ${ends[0]} to ${ends[1]}`;
    if (this.#listing.open) find("#listing div", HTMLElement).replaceChildren(...listing(frame));
  }

  /** @param {Frame} frame */
  #placeTip(frame) {
    const { canvas, chosen } = this;
    const tip = this.#tip;
    tip.hidden = !chosen || chosen.item.until < frame.from || chosen.item.start > frame.to;
    if (!chosen || tip.hidden) return;
    const box = boxOf(frame, chosen);
    const above = canvas.getBoundingClientRect().top + box.bottom + tip.offsetHeight + 8 > innerHeight && box.top > tip.offsetHeight;
    tip.style.left = `${canvas.offsetLeft + clamp(Math.max(box.left, frame.left), 0, frame.right - tip.offsetWidth)}px`;
    tip.style.top = `${canvas.offsetTop + (above ? box.top - tip.offsetHeight - 8 : box.bottom + 8)}px`;
  }
}

/**
 * @param {Frame} frame
 * @param {string[]} names Of the lanes.
 */
function paintNames({ pen, scene, layout, left }, names) {
  const room = left - 8;
  const caption = (/** @type {string} */ text, /** @type {number} */ y) => pen.text(text, 0, y, { size: 11, colour: "muted", room });
  pen.box({ left: 0, right: left, top: 0, bottom: layout.height }, { fill: "card" });
  caption(scene.unit, 11);
  if (layout.faults.length > 0) caption("faults", layout.faults[0].top + 10);
  if (layout.hosts.length > 0) caption("messages", layout.lanesEnd + 15);
  const pinned = new Set(scene.witness.map((operation) => operation.lane));
  layout.lanes.forEach(({ top, height, items }, index) => {
    if (height >= 10) pen.text(names[index], 0, top + height / 2, { size: Math.min(12, height - 2), bold: pinned.has(items[0].lane), room });
  });
  layout.hosts.forEach((host, index) => host.height >= 10 && pen.text(scene.hosts[index], left - 8, lifeline(host), { align: "right", room }));
}

/**
 * @param {Frame} frame
 * @param {Choice} choice
 * @returns {Box}
 */
function boxOf(frame, { item, track }) {
  if (item.type === "operation") return barBox(frame, item, track);
  if (item.type === "fault") return faultBox(frame, item, track);
  const [x, y] = [frame.x(item.start), lifeline(track)];
  const [x0, y0, x1, y1] = item.type === "message" ? arrowLine(frame, item) : [x - 5, y - 5, x + 5, y + 5];
  return { left: x0, right: x1, top: Math.min(y0, y1), bottom: Math.max(y0, y1) };
}

/**
 * @param {number} x
 * @param {number} y
 * @param {Box} box
 */
function distanceToBox(x, y, { left, right, top, bottom }) {
  return Math.hypot(x - clamp(x, left, right), y - clamp(y, top, bottom));
}

/**
 * @param {number} x
 * @param {number} y
 * @param {number[]} line
 */
function distanceToLine(x, y, [x0, y0, x1, y1]) {
  const [across, down] = [x1 - x0, y1 - y0];
  const share = clamp(((x - x0) * across + (y - y0) * down) / (across ** 2 + down ** 2), 0, 1);
  return Math.hypot(x - x0 - share * across, y - y0 - share * down);
}
