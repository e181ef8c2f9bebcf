// The clients' lanes: operations, waiting and holding, two holders, and the witness.

import { formatDuration, shorten } from "./format.js";
import { clamp, itemsIn } from "./scene.js";

/**
 * @import {Box, Frame, Style} from "./paint.js"
 * @import {Operation, Track} from "./scene.js"
 */

/** Outcomes differ in outline and pattern as well as colour. @type {Record<Operation["outcome"] | "hold", Style & {stroke: string}>} */
const BARS = {
  ok: { fill: "ok-fill", stroke: "ok" },
  fail: { fill: "card", stroke: "fail", dash: [3, 2] },
  info: { fill: "card", hatch: "info-fill", stroke: "info" },
  open: { fill: "card", hatch: "info-fill", stroke: "info" },
  hold: { fill: "hold-fill", stroke: "hold" },
};
/** Narrower bars, in pixels, are merged with their neighbours. */
const SLIVER = 3;

/**
 * An operation in a few words, such as `read → 3`.
 * @param {Operation} operation
 */
export function operationLabel({ f, input, output, outcome }) {
  const returned = outcome === "ok" && (output ? output !== input : f === "read" || f === "get");
  const argument = input && !(returned && f === "read") ? ` ${input}` : "";
  return `${f}${argument}${returned ? ` → ${output || "nil"}` : ""}`;
}

/**
 * @param {Frame} frame
 * @param {{start: number, until: number}} span
 * @param {Track} lane
 * @returns {Box}
 */
export function barBox({ x }, { start, until }, { top, height }) {
  const [left, margin] = [x(start), Math.round(height / 6)];
  return { left, right: Math.max(x(until), left + 2), top: top + margin, bottom: top + height - margin };
}

/**
 * @param {Frame} frame
 * @returns {string[]} The name of each lane.
 */
export function paintLanes(frame) {
  const { scene, layout, from, to } = frame;
  const names = layout.lanes.map((lane) => {
    const operations = itemsIn(lane, from, to);
    paintLane(frame, lane, operations);
    return laneName(operations.length > 0 ? operations : [lane.items.findLast((operation) => operation.start < from) ?? lane.items[0]]);
  });
  const witness = scene.witness.filter(({ key, start, until }) => (!layout.key || key === layout.key) && start <= to && until >= from);
  const pinned = witness.flatMap((operation) => [layout.laneByNumber.get(operation.lane) ?? []].flat().map((lane) => ({ operation, lane })));
  for (const { operation, lane } of pinned) paintOperation(frame, operation, lane, 1);
  paintOverlaps(frame);
  for (const { operation, lane } of pinned) paintPin(frame, operation, lane);
  for (const { operation, lane } of pinned) labelWitness(frame, operation, lane);
  return names;
}

/** @param {Operation[]} operations */
function laneName(operations) {
  const [first, last] = [operations[0], operations[operations.length - 1]];
  const name = (/** @type {Operation} */ { process }) => (/^\d+$/.test(process) ? `p${process}` : process);
  const processes = first.process === last.process ? name(first) : `${name(first)}…${name(last)}`;
  return first.node && first.node === last.node ? `${processes} on ${first.node}` : processes;
}

/**
 * @param {Frame} frame
 * @param {Track<Operation>} lane
 * @param {Operation[]} operations
 */
function paintLane(frame, lane, operations) {
  const { pen, scene, x } = frame;
  const alpha = scene.witness.length > 0 ? 0.6 : 1;
  const { top, bottom } = barBox(frame, { start: 0, until: 0 }, lane);
  /** Stretches of slivers by colour, the rare outcomes last so that they stay in sight. @type {Record<string, Box[]>} */
  const slivers = { ok: [], hold: [], fail: [], info: [] };
  for (const operation of operations) {
    const [left, right] = [x(operation.start), x(operation.until)];
    if (right - left >= SLIVER) {
      if (!operation.pin) paintOperation(frame, operation, lane, alpha);
      continue;
    }
    const stretches = slivers[BARS[operation.holds ? "hold" : operation.outcome].stroke];
    const last = stretches[stretches.length - 1];
    if (last && left <= last.right) last.right = Math.max(last.right, right, left + 1);
    else stretches.push({ left, right: Math.max(right, left + 1.5), top, bottom });
  }
  for (const [fill, stretches] of Object.entries(slivers)) for (const box of stretches) pen.box(box, { fill, alpha });
}

/**
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 * @param {number} alpha
 */
function paintOperation(frame, operation, lane, alpha) {
  const { pen, left, right } = frame;
  const { outcome, waits, holds, pin } = operation;
  const box = barBox(frame, { start: operation.start, until: operation.end }, lane);
  const middle = lane.top + lane.height / 2;
  const write = (/** @type {string} */ text, /** @type {Box} */ within, halo = false) => {
    const start = Math.max(within.left, left) + 4;
    const room = Math.min(within.right, right) - start - 3;
    if (!pin && lane.height >= 16 && room > 20) pen.text(shorten(text, 200), start, middle + 0.5, { size: 11.5, room, halo, alpha: (1 + alpha) / 2 });
  };
  const sign = { ok: "", fail: "✕ ", info: "? ", open: "? " }[outcome];
  if (waits) {
    const wire = outcome === "ok" ? { top: middle - 1, bottom: middle + 1 } : { top: middle - 4, bottom: middle + 4 };
    pen.box({ ...box, ...wire }, outcome === "ok" ? { fill: "ok", alpha } : { ...BARS[outcome], alpha });
    pen.box({ ...box, right: box.left + 2 }, { fill: BARS[outcome].stroke, alpha });
    if (sign) write(sign + operation.f, box, true);
  } else {
    pen.box(box, { ...BARS[outcome], alpha });
    write(sign + operationLabel(operation), box);
  }
  if (holds) {
    const hold = barBox(frame, { start: operation.end, until: operation.until }, lane);
    pen.box(hold, { ...BARS.hold, alpha });
    write(`holds ${operation.output}`.trim(), hold);
  }
  if (pin && outcome === "info") pen.path([[Math.max(box.right, left), middle, right, middle]], { stroke: "info", dash: [2, 4] });
}

/** @param {Frame} frame */
function paintOverlaps(frame) {
  const { pen, scene, layout, from, to, left, right } = frame;
  const overlaps = scene.overlaps.filter(({ first, start, until }) => start <= to && until >= from && (!layout.key || first.key === layout.key));
  const marked = overlaps.length <= 200 ? overlaps : overlaps.filter(({ second }, index) => second.pin || index % Math.ceil(overlaps.length / 200) === 0);
  for (const overlap of marked) {
    const lanes = [overlap.first, overlap.second].flatMap((holder) => layout.laneByNumber.get(holder.lane) ?? []);
    const [upper, lower] = lanes.map((lane) => barBox(frame, overlap, lane)).sort((a, b) => a.top - b.top);
    pen.box({ ...upper, bottom: lower.bottom }, { fill: "invalid", alpha: 0.13 });
    pen.box({ ...upper, bottom: lower.bottom }, { stroke: "invalid" });
    for (const box of [upper, lower]) pen.box(box, { hatch: "invalid", alpha: 0.7 });
    if (marked.length > 10) continue;
    const text = scene.axis === "order" ? "two holders" : `two holders for ${formatDuration(overlap.until - overlap.start)}`;
    const [start, end] = [Math.max(upper.left, left), Math.min(upper.right, right)];
    const heights = [(upper.top + lower.bottom) / 2, (upper.top + upper.bottom) / 2];
    const spots = (/** @type {number} */ width) => {
      const inside = end - start > width + 8 && lower.top - upper.bottom > 16 ? [[(start + end - width) / 2, heights[0]]] : [];
      return [...inside, ...heights.flatMap((y) => [[end + 6, y], [start - width - 6, y]])];
    };
    pen.label(text, spots, left, { colour: "invalid", bold: true });
  }
}

/**
 * The part of a witness's operation that matters: the hold of an acquire that succeeded.
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 */
function pinnedBox(frame, operation, lane) {
  const box = barBox(frame, operation.holds && operation.end <= frame.to ? { start: operation.end, until: operation.until } : operation, lane);
  return { box, pin: clamp(box.left - 10, frame.left + 10, frame.right - 10), middle: lane.top + lane.height / 2 };
}

/**
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 */
function paintPin(frame, operation, lane) {
  const { box, pin, middle } = pinnedBox(frame, operation, lane);
  if (!operation.waits || operation.holds) frame.pen.box(box, { stroke: "invalid", width: 2 });
  else frame.pen.box({ ...box, top: middle - 5, bottom: middle + 5 }, { stroke: "invalid", width: 2 });
  frame.pen.pin(operation.pin, pin, middle);
  frame.pen.reserve({ left: pin - 9, right: pin + 9, top: middle - 9, bottom: middle + 9 });
}

/**
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 */
function labelWitness(frame, operation, lane) {
  const { box, pin, middle } = pinnedBox(frame, operation, lane);
  const ending = { ok: "", fail: ", failed", info: ", timed out", open: operation.waits ? " waits for ever" : ", never completed" }[operation.outcome];
  const text = operation.holds ? `holds ${operation.output}`.trim() : shorten(operationLabel(operation), 60) + ending;
  const start = Math.max(box.left + 5, pin + 13);
  const spots = (/** @type {number} */ width) => {
    const inside = start + width < box.right - 2 ? [start] : [];
    return [...inside, Math.max(box.right + 6, pin + 13), pin - 13 - width, start].map((x) => [x, middle + 0.5]);
  };
  frame.pen.label(text, spots, frame.left, { bold: true, halo: true });
}
