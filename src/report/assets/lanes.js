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
/** Of more overlaps than this in view, an even sample is marked. */
const MAX_OVERLAPS = 200;
/** In a longer witness, a pin that would cover another is left out. */
const CROWDED_WITNESS = 6;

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
  const lanes = layout.lanes.map((lane) => ({ lane, operations: itemsIn(lane, from, to) }));
  const wide = lanes.map(({ lane, operations }) => paintLane(frame, lane, operations));
  const witness = scene.witness.filter(({ key, start, until }) => (!layout.key || key === layout.key) && start <= to && until >= from);
  const pinned = witness.flatMap((operation) => [layout.laneByNumber.get(operation.lane) ?? []].flat().map((lane) => ({ operation, lane })));
  for (const { operation, lane } of pinned) paintOperation(frame, operation, lane, 1);
  const overlaps = paintOverlaps(frame);
  for (const { operation, lane } of pinned.toReversed()) paintPin(frame, operation, lane);
  for (const overlap of overlaps.length <= 10 ? overlaps : []) labelOverlap(frame, overlap);
  for (const { operation, lane } of pinned) labelWitness(frame, operation, lane);
  lanes.forEach(({ lane }, index) => lane.height >= 16 && wide[index].forEach((operation) => labelOperation(frame, operation, lane)));
  return lanes.map(({ lane, operations }) => {
    const nearest = () => [lane.items.findLast((operation) => operation.start < from) ?? lane.items[0]];
    return laneName([witness.filter((operation) => operation.lane === lane.items[0].lane), operations].find((some) => some.length > 0) ?? nearest());
  });
}

/** @param {Operation[]} operations Those that say which process the lane is just now. */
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
 * @returns {Operation[]} Those that were wide enough to be drawn one by one. The witness is left for later.
 */
function paintLane(frame, lane, operations) {
  const { pen, scene, x } = frame;
  const alpha = scene.witness.length > 0 ? 0.6 : 1;
  /** The left and right edges of each stretch of slivers. @type {Record<"ok" | "hold" | "fail" | "info", number[]>} */
  const slivers = { ok: [], hold: [], fail: [], info: [] };
  const wide = [];
  // This runs for up to 100,000 operations in every frame.
  for (const operation of operations) {
    const left = x(operation.start);
    const right = Math.max(x(operation.until), left + 1);
    if (right - left >= SLIVER) {
      if (!operation.pin) wide.push(operation);
      continue;
    }
    const { outcome } = operation;
    const edges = operation.holds ? slivers.hold : outcome === "ok" ? slivers.ok : outcome === "fail" ? slivers.fail : slivers.info;
    const last = edges.length - 1;
    if (last > 0 && left <= edges[last]) edges[last] = Math.max(edges[last], right);
    else edges.push(left, right);
  }
  for (const operation of wide) paintOperation(frame, operation, lane, alpha);
  // Timeouts take the top of the lane and failures the bottom, so that neither hides the rest.
  const box = barBox(frame, { start: 0, until: 0 }, lane);
  const third = (box.bottom - box.top) / 3;
  for (const [fill, edges] of Object.entries(slivers)) {
    const [top, bottom] = [box.top + (fill === "fail" ? 2 * third : 0), box.bottom - (fill === "info" ? 2 * third : 0)];
    for (let at = 0; at < edges.length; at += 2) pen.box({ left: edges[at], right: edges[at + 1], top, bottom }, { fill, alpha: fill === "ok" ? alpha : 1 });
  }
  return wide;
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
  if (waits) {
    const wire = outcome === "ok" ? { top: middle - 1, bottom: middle + 1 } : { top: middle - 4, bottom: middle + 4 };
    pen.box({ ...box, ...wire }, outcome === "ok" ? { fill: "ok", alpha } : { ...BARS[outcome], alpha });
    pen.box({ ...box, right: box.left + 2 }, { fill: BARS[outcome].stroke, alpha });
  } else {
    pen.box(box, { ...BARS[outcome], alpha });
  }
  if (holds) pen.box(mainBox(frame, operation, lane), { ...BARS.hold, alpha });
  if (pin && outcome === "info") pen.path([[Math.max(box.right, left), middle, right, middle]], { stroke: "info", dash: [2, 4] });
}

/**
 * The part of an operation that matters most: for an acquire that succeeded, its hold.
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 */
function mainBox(frame, operation, lane) {
  return barBox(frame, operation.holds ? { start: operation.end, until: operation.until } : operation, lane);
}

/**
 * Writes as much as fits the bar, and gives way to the witness's labels.
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 */
function labelOperation(frame, operation, lane) {
  const { pen, left, right } = frame;
  const { f, holds, waits, outcome, output } = operation;
  const box = mainBox(frame, operation, lane);
  const [start, y] = [Math.max(box.left, left) + 3, lane.top + lane.height / 2 + 0.5];
  const room = Math.min(box.right, right) - start - 2;
  if (room < 9) return;
  const sign = { ok: "", fail: "✕ ", info: "? ", open: "? " }[outcome];
  const full = holds ? `holds ${output}`.trim() : shorten(operationLabel(operation), 200);
  const brief = holds || full === f ? [] : [f[0] + full.slice(f.length)];
  const lettering = { size: 11.5, halo: waits && !holds, alpha: 0.85, room };
  const text = [full, ...brief].map((words) => sign + words).find((words) => pen.measure(words, lettering) <= room) ?? (room > 60 ? sign + full : sign.trim());
  const width = Math.min(room, pen.measure(text, lettering));
  if (pen.isFree({ left: start, right: start + width, top: y - 5, bottom: y + 5 })) pen.text(text, start, y, lettering);
}

/**
 * @typedef {Box & {length: number}} Marked Where two holds overlap, from the upper lane to the lower, and for how long.
 * @param {Frame} frame
 * @returns {Marked[]}
 */
function paintOverlaps(frame) {
  const { pen, scene, layout, from, to } = frame;
  const overlaps = scene.overlaps.filter(({ first, start, until }) => start <= to && until >= from && (!layout.key || first.key === layout.key));
  const every = Math.ceil(overlaps.length / MAX_OVERLAPS);
  return overlaps.filter(({ second }, index) => second.pin || index % every === 0).map((overlap) => {
    const lanes = [overlap.first, overlap.second].flatMap((holder) => layout.laneByNumber.get(holder.lane) ?? []);
    const [upper, lower] = lanes.map((lane) => barBox(frame, overlap, lane)).sort((a, b) => a.top - b.top);
    const both = { ...upper, bottom: lower.bottom, length: overlap.until - overlap.start };
    pen.box(both, { fill: "invalid", alpha: 0.13 });
    pen.box(both, { stroke: "invalid" });
    for (const box of [upper, lower]) pen.box(box, { hatch: "invalid", alpha: 0.4 });
    return both;
  });
}

/**
 * @param {Frame} frame
 * @param {Marked} overlap
 */
function labelOverlap({ pen, scene, left, right }, overlap) {
  const text = scene.timed ? `two holders for ${formatDuration(overlap.length)}` : "two holders";
  const [start, end, middle] = [Math.max(overlap.left, left), Math.min(overlap.right, right), (overlap.top + overlap.bottom) / 2];
  const spots = (/** @type {number} */ width) => {
    const places = [...(end - start > width + 12 ? [(start + end - width) / 2] : []), end + 5, start - width - 5];
    return [middle, overlap.top + 8, overlap.bottom - 8].flatMap((y) => places.map((x) => [x, y]));
  };
  pen.label(text, spots, left, { colour: "on-solid", plate: "invalid", size: 11.5, bold: true });
}

/**
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 */
function pinnedBox(frame, operation, lane) {
  const box = operation.end <= frame.to ? mainBox(frame, operation, lane) : barBox(frame, operation, lane);
  // An operation that follows a hold at once has its pin on its other side, out of the hold's way.
  const pin = operation.f === "release" ? box.right + 10 : box.left - 10;
  return { box, pin: clamp(pin, frame.left + 10, frame.right - 10), middle: lane.top + lane.height / 2 };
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
  const disc = { left: pin - 9, right: pin + 9, top: middle - 8, bottom: middle + 8 };
  if (!frame.pen.isFree(disc) && frame.scene.witness.length > CROWDED_WITNESS) return;
  frame.pen.pin(operation.pin, pin, middle);
  frame.pen.reserve(disc);
}

/**
 * @param {Frame} frame
 * @param {Operation} operation
 * @param {Track} lane
 */
function labelWitness(frame, operation, lane) {
  const { box, pin, middle } = pinnedBox(frame, operation, lane);
  const ending = { ok: "", fail: ", failed", info: ", timed out", open: operation.waits ? ", never granted" : ", never completed" }[operation.outcome];
  const text = operation.holds ? `holds ${operation.output}`.trim() : shorten(operationLabel(operation), 60) + ending;
  const start = Math.max(box.left + 5, pin < box.right ? pin + 13 : 0);
  const at = (/** @type {number[]} */ places) => places.map((x) => [x, middle + 0.5]);
  const inside = (/** @type {number} */ width) => at(start + width < box.right - 2 ? [start] : []);
  const beside = (/** @type {number} */ width) => at([Math.max(box.right + 7, pin + 15), ...(pin < box.right ? [pin - 15 - width, start] : [])]);
  const onWire = operation.waits && !operation.holds;
  if (frame.pen.label(text, inside, frame.left, { bold: true, halo: false, plate: onWire ? "card" : undefined })) return;
  frame.pen.label(operation.holds && text.length > 16 ? "holds" : text, beside, frame.left, { bold: true, plate: "card" });
}
