// The strip above the timeline: the whole run, with its faults, its witness and the part that is in view.

import { Pen } from "./paint.js";
import { clamp } from "./scene.js";

/**
 * @import {Activity} from "./report.js"
 * @import {Scene} from "./scene.js"
 * @import {View} from "./view.js"
 */

const OVERVIEW_HEIGHT = 34;

export class Overview {
  /** How busy each part of the strip is. It is counted again when the axis is squeezed or let go. */
  #busy = { axis: /** @type {unknown} */ (null), counts: [0] };

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Scene} scene
   * @param {Activity[]} activity
   * @param {View} view
   * @param {() => void} moved
   */
  constructor(canvas, scene, activity, view, moved) {
    this.pen = new Pen(canvas);
    this.scene = scene;
    this.activity = activity;
    this.view = view;
    this.left = 0;
    /** @type {((place: number) => void) | null} */
    let drag = null;
    let dragged = false;
    const centre = (/** @type {number} */ place) => view.pan((place - (view.low + view.high) / 2) / (view.high - view.low));
    // Dragging the window moves it, dragging elsewhere chooses a new one, and a click moves it there.
    canvas.addEventListener("pointerdown", (event) => {
      const [start, { low, high }, [first, last]] = [this.#placeAt(event.offsetX), view, view.limits];
      const grabs = event.offsetX > this.#x(low) - 4 && event.offsetX < this.#x(high) + 4 && high - low < 0.99 * (last - first);
      drag = (place) => (grabs ? centre((low + high) / 2 + place - start) : view.show(Math.min(start, place), Math.max(start, place)));
      dragged = false;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!drag || (!dragged && event.movementX === 0)) return;
      dragged = true;
      drag(this.#placeAt(event.offsetX));
      moved();
    });
    canvas.addEventListener("lostpointercapture", () => (drag = null));
    canvas.addEventListener("click", (event) => {
      if (!dragged) centre(this.#placeAt(event.offsetX));
      moved();
    });
  }

  /** @param {number} left Where the strip begins. */
  paint(left) {
    const { pen, scene, view } = this;
    this.left = left;
    pen.begin(OVERVIEW_HEIGHT);
    const [top, bottom] = [1, OVERVIEW_HEIGHT - 1];
    const x = (/** @type {number} */ time) => this.#x(view.place(time));
    const span = (/** @type {number} */ start, /** @type {number} */ end) => ({ left: x(start), right: Math.max(x(end), x(start) + 2), top, bottom });
    pen.text("whole run", 0, OVERVIEW_HEIGHT / 2, { size: 11, colour: "muted" });
    pen.box({ left, right: pen.width, top, bottom }, { fill: "stripe" });
    for (const gap of scene.gaps) pen.box(span(...gap), { hatch: "rule" });

    if (this.#busy.axis !== view.squeezed) this.#busy = { axis: view.squeezed, counts: this.#count() };
    const { counts } = this.#busy;
    const [most, width] = [Math.max(1, ...counts), (x(scene.end) - x(0)) / counts.length];
    const outline = counts.flatMap((count, bin) => [0, 1].flatMap((edge) => [x(0) + (bin + edge) * width, bottom - 24 * Math.sqrt(count / most)]));
    pen.path([[x(0), bottom, ...outline, x(scene.end), bottom]], { fill: "muted", alpha: 0.35 });
    for (const fault of scene.faults.slice(0, 2000)) pen.box({ ...span(fault.start, fault.end), bottom: top + 5 }, { fill: fault.colour, alpha: 0.7 });

    const shown = { left: this.#x(view.low), right: Math.max(this.#x(view.high), this.#x(view.low) + 6), top, bottom };
    pen.box(shown, { fill: "link", alpha: 0.12 });
    pen.box(shown, { stroke: "link", width: 1.5 });
    for (const { start, until } of scene.witness) pen.box({ ...span(start, until), top: bottom - 5 }, { fill: "invalid" });
  }

  #count() {
    const { scene, activity, view } = this;
    if (scene.gaps.length > 0) return activity[0].ended.map((_, slice) => activity.reduce((sum, series) => sum + series.ended[slice], 0));
    const counts = Array.from({ length: clamp(Math.floor(scene.moments.length / 4), scene.timed ? 40 : 1, 300) }, () => 0);
    const scale = counts.length / view.place(scene.end);
    for (const items of [scene.operations, scene.messages]) {
      for (const { start } of items) counts[Math.min(counts.length - 1, Math.floor(view.place(start) * scale))]++;
    }
    return counts;
  }

  /** @param {number} place */
  #x(place) {
    const [first, last] = this.view.limits;
    return this.left + ((this.pen.width - this.left) * (place - first)) / (last - first);
  }

  /** @param {number} x */
  #placeAt(x) {
    const [first, last] = this.view.limits;
    return first + ((last - first) * (x - this.left)) / (this.pen.width - this.left);
  }
}
