// Which stretch of time is shown. Messages take milliseconds and faults last seconds, so to show both at once
// the axis can squeeze the stretches in which nothing happens.

import { clamp, firstWhere, median } from "./scene.js";

/** @import {Scene} from "./scene.js" */

/** How many events the opening view may take in besides the witness's own, and still be read at a glance. */
const CONTEXT_EVENTS = 120;
const READABLE_WITNESS = 12;

export class View {
  /** The idle stretches that are squeezed at present. @type {[number, number][]} */
  squeezed = [];
  /** The edges of the view, as places on the axis. Without squeezing, a place is a time. */
  low = 0;
  high = 1;
  /** The axis is straight between each of these times and the next, which lie at `#places`. */
  #times = [0];
  #places = [0];
  #idleWidth;
  #scene;

  /** @param {Scene} scene */
  constructor(scene) {
    this.#scene = scene;
    const { moments } = scene;
    const usual = median(moments.subarray(1).map((time, index) => time - moments[index]));
    this.#idleWidth = Math.max(2 * usual, scene.flight / 2);
    /** The stretches that can be squeezed, if there are enough to matter. @type {[number, number][]} */
    this.idle = [];
    // Where operations were left out, nothing is known to be idle.
    for (let index = 1; index < moments.length && scene.gaps.length === 0 && scene.timed; index++) {
      if (moments[index] - moments[index - 1] > 8 * this.#idleWidth) this.idle.push([moments[index - 1], moments[index]]);
    }
    if (this.idle.reduce((sum, [start, end]) => sum + end - start, 0) < scene.end / 20) this.idle = [];
    this.showAll();
  }

  /** @param {boolean} on */
  squeeze(on) {
    const [from, to] = [this.from, this.to];
    this.squeezed = on ? this.idle : [];
    [this.#times, this.#places] = [[0], [0]];
    let saved = 0;
    for (const [start, end] of this.squeezed) {
      this.#times.push(start, end);
      this.#places.push(start - saved, start - saved + this.#idleWidth);
      saved += end - start - this.#idleWidth;
    }
    this.show(this.place(from), this.place(to));
  }

  /** @param {number} time */
  place(time) {
    return interpolate(this.#times, this.#places, time);
  }

  /** @param {number} place */
  time(place) {
    return interpolate(this.#places, this.#times, place);
  }

  get from() {
    return this.time(this.low);
  }

  get to() {
    return this.time(this.high);
  }

  /** The first and last place that can be shown, a little beyond the run's own. */
  get limits() {
    const end = this.place(this.#scene.end);
    return [-0.02 * end, 1.02 * end];
  }

  /**
   * Moves the view, keeping it within the run and wide enough to draw.
   * @param {number} low
   * @param {number} high
   */
  show(low, high) {
    const [first, last] = this.limits;
    const width = Math.min(last - first, Math.max(high - low, 4, last * 1e-13));
    this.low = clamp((low + high - width) / 2, Math.max(first, -0.04 * width), last - width);
    this.high = this.low + width;
  }

  showAll() {
    const [first, last] = this.limits;
    this.show(first, last);
  }

  /**
   * Shows a stretch of time with a margin, and with its neighbouring events if it is only an instant.
   * @param {number} from
   * @param {number} to
   */
  frame(from, to) {
    const { moments } = this.#scene;
    const index = firstWhere(moments.length, (at) => moments[at] >= from);
    const [low, high] = (from < to ? [from, to] : [moments[index - 4] ?? 0, moments[index + 4] ?? this.#scene.end]).map((time) => this.place(time));
    this.show(low - 0.06 * (high - low), high + 0.06 * (high - low));
  }

  /**
   * @param {number} factor Below 1 zooms in.
   * @param {number} centre The place that stays where it is.
   */
  zoom(factor, centre = (this.low + this.high) / 2) {
    this.show(centre + (this.low - centre) * factor, centre + (this.high - centre) * factor);
  }

  /** @param {number} share Of the view's width. */
  pan(share) {
    const distance = share * (this.high - this.low);
    this.show(this.low + distance, this.high + distance);
  }
}

/**
 * @param {number[]} inputs
 * @param {number[]} outputs
 * @param {number} value Beyond the inputs, the slope is 1.
 */
function interpolate(inputs, outputs, value) {
  const next = firstWhere(inputs.length, (index) => inputs[index] > value);
  const last = Math.max(0, next - 1);
  const slope = next === 0 || next === inputs.length ? 1 : (outputs[next] - outputs[last]) / (inputs[next] - inputs[last]);
  return outputs[last] + (value - inputs[last]) * slope;
}

/**
 * The stretch of time that explains the verdict: the witness, with the faults before it and the last messages of a
 * deadlock after it if they are near. A failure with no witness ended the run, so that is where to look.
 * @param {Scene} scene
 * @param {boolean} failed
 * @returns {[number, number]}
 */
export function opening({ witness, faults, moments, end, gaps }, failed) {
  const rank = (/** @type {number} */ time) => firstWhere(moments.length, (index) => moments[index] >= time);
  if (witness.length === 0) return failed ? [moments[moments.length - CONTEXT_EVENTS] ?? 0, end] : [0, gaps[0]?.[0] ?? end];
  const stuck = witness.some((operation) => operation.outcome === "open");
  // A long witness builds up to its last operations, whereas a deadlock begins with its first.
  let from = (stuck ? witness[0] : witness.at(-READABLE_WITNESS) ?? witness[0]).start;
  let to = Math.max(...witness.map((operation) => (operation.outcome === "open" ? operation.start : operation.end)));
  const horizon = moments[rank(to) + CONTEXT_EVENTS] ?? end;
  if (stuck) to = horizon;
  for (const { holds, until } of witness) if (holds) to = Math.max(to, Math.min(until, horizon));
  const earliest = moments[rank(from) - CONTEXT_EVENTS] ?? 0;
  // A history that was recorded elsewhere has faults all along, not just those that its failure needs.
  if (faults.length <= 6) from = Math.min(from, faults.find((fault) => fault.start >= earliest && fault.hosts.length > 0)?.start ?? from);
  return [from, to];
}
