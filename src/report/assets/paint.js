// Drawing on a canvas in the page's colours, with labels that keep out of each other's way.

/**
 * @import {Scene, Layout} from "./scene.js"
 * @typedef {{left: number, top: number, right: number, bottom: number}} Box
 * @typedef {{fill?: string, hatch?: string, stroke?: string, dash?: number[], width?: number, alpha?: number}} Style
 *
 * @typedef {object} Lettering
 * @property {string} [colour]
 * @property {number} [size]
 * @property {boolean} [bold]
 * @property {CanvasTextAlign} [align]
 * @property {number} [room] The width beyond which the text is cut short.
 * @property {boolean} [halo] Whether to clear the background around the letters.
 * @property {string} [plate] The colour of a box behind a label.
 * @property {number} [alpha]
 *
 * @typedef {object} Frame What every part of one drawing needs.
 * @property {Pen} pen
 * @property {Scene} scene
 * @property {Layout} layout
 * @property {(time: number) => number} x
 * @property {number} from The first time in view.
 * @property {number} to
 * @property {number} left Where the tracks begin, after their names.
 * @property {number} right
 */

export class Pen {
  /** @type {Box[]} */
  #taken = [];
  /** @type {Map<string, string>} */
  #colours = new Map();
  /** @type {Map<string, CanvasPattern | string>} */
  #hatches = new Map();
  #font = "";

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("this browser cannot draw on a canvas");
    this.context = context;
    this.width = 0;
  }

  /**
   * Starts a new drawing, as wide as the page allows.
   * @param {number} height
   */
  begin(height) {
    const { canvas } = this.context;
    canvas.style.height = `${height}px`;
    this.width = canvas.clientWidth;
    const scale = Math.min(devicePixelRatio, 16000 / height);
    const [across, down] = [Math.round(this.width * scale), Math.round(height * scale)];
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    this.context.setTransform(scale, 0, 0, scale, 0, 0);
    this.context.clearRect(0, 0, this.width, height);
    this.context.textBaseline = "middle";
    this.context.lineJoin = "round";
    this.#font = getComputedStyle(canvas).fontFamily;
    this.#taken = [];
    this.#colours.clear();
    this.#hatches.clear();
  }

  /** @param {string} name Of a colour of the style sheet. */
  colour(name) {
    const colour = this.#colours.get(name) ?? getComputedStyle(this.context.canvas).getPropertyValue(`--${name}`);
    this.#colours.set(name, colour);
    return colour;
  }

  /**
   * @param {Box} box It may reach far beyond the canvas.
   * @param {Style} style
   */
  box(box, style) {
    const { context } = this;
    const left = Math.max(box.left, -10);
    const [width, height] = [Math.min(box.right, this.width + 10) - left, box.bottom - box.top];
    if (width <= 0) return;
    context.globalAlpha = style.alpha ?? 1;
    for (const paint of [style.fill && this.colour(style.fill), style.hatch && this.#hatch(style.hatch)]) {
      if (!paint) continue;
      context.fillStyle = paint;
      context.fillRect(left, box.top, width, height);
    }
    if (style.stroke) {
      this.#strokeWith(style);
      context.strokeRect(Math.round(left) + 0.5, Math.round(box.top) + 0.5, Math.max(1, Math.round(width) - 1), Math.round(height) - 1);
    }
  }

  /**
   * @param {number[][]} lines Each is x and y of one point after another.
   * @param {Style} style
   */
  path(lines, style) {
    const { context } = this;
    context.globalAlpha = style.alpha ?? 1;
    context.beginPath();
    for (const line of lines) {
      context.moveTo(line[0], line[1]);
      for (let index = 2; index < line.length; index += 2) context.lineTo(line[index], line[index + 1]);
    }
    if (style.fill) {
      context.fillStyle = this.colour(style.fill);
      context.fill();
    }
    if (style.stroke) {
      this.#strokeWith(style);
      context.stroke();
    }
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {Lettering} lettering
   */
  text(text, x, y, { colour = "text", size = 12, bold = false, align = "left", room = Infinity, halo = false, alpha = 1 } = {}) {
    const { context } = this;
    const width = this.measure(text, { size, bold });
    const kept = width <= room ? text.length : Math.floor((text.length * room) / width) - 2;
    if (kept < text.length && kept < 3) return;
    const shown = kept < text.length ? `${text.slice(0, kept)}…` : text;
    Object.assign(context, { textAlign: align, globalAlpha: alpha, fillStyle: this.colour(colour) });
    if (halo) {
      this.#strokeWith({ stroke: "card", width: 3.5 });
      context.strokeText(shown, x, y);
    }
    context.fillText(shown, x, y);
  }

  /**
   * @param {string} text
   * @param {Lettering} lettering
   */
  measure(text, { size = 12, bold = false }) {
    this.context.font = `${bold ? "bold " : ""}${size}px ${this.#font}`;
    return this.context.measureText(text).width;
  }

  /**
   * Writes a label at the first of some spots that no other label has taken, and says whether there was one.
   * @param {string} text
   * @param {(width: number) => number[][]} spots The left end and the middle of the text, given its width.
   * @param {number} leftmost
   * @param {Lettering} lettering
   */
  label(text, spots, leftmost, lettering) {
    const width = this.measure(text, lettering);
    for (const [x, y] of spots(width)) {
      const box = { left: x - 2, right: x + width + 2, top: y - 6, bottom: y + 6 };
      if (x < leftmost || x + width > this.width || !this.isFree(box)) continue;
      this.reserve(box);
      if (lettering.plate) this.box({ left: x - 4, right: x + width + 4, top: y - 8.5, bottom: y + 7.5 }, { fill: lettering.plate });
      this.text(text, x, y, { halo: !lettering.plate, ...lettering });
      return true;
    }
    return false;
  }

  /** @param {Box} box */
  isFree(box) {
    return !this.#taken.some((other) => other.left < box.right && box.left < other.right && other.top < box.bottom && box.top < other.bottom);
  }

  /** @param {Box} box Where no label may go. */
  reserve(box) {
    this.#taken.push(box);
  }

  /**
   * A numbered disc.
   * @param {number} number
   * @param {number} x
   * @param {number} y
   */
  pin(number, x, y) {
    Object.assign(this.context, { globalAlpha: 1, fillStyle: this.colour("invalid") });
    this.context.beginPath();
    this.context.arc(x, y, 9, 0, 2 * Math.PI);
    this.context.fill();
    this.text(String(number), x, y + 0.5, { colour: "on-solid", size: number > 99 ? 9 : 11, bold: true, align: "center" });
  }

  /** @param {Style} style */
  #strokeWith({ stroke = "text", width = 1, dash = [] }) {
    this.context.strokeStyle = this.colour(stroke);
    this.context.lineWidth = width;
    this.context.setLineDash(dash);
  }

  /** @param {string} name */
  #hatch(name) {
    let hatch = this.#hatches.get(name);
    if (hatch) return hatch;
    const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 });
    const context = tile.getContext("2d");
    if (context) Object.assign(context, { strokeStyle: this.colour(name), lineWidth: name.endsWith("-fill") ? 3 : 1 });
    context?.stroke(new Path2D("M-4 4L4-4M-2 10L10-2M4 12L12 4"));
    hatch = this.context.createPattern(tile, "repeat") ?? this.colour(name);
    this.#hatches.set(name, hatch);
    return hatch;
  }
}
