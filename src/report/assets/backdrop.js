// What lies behind the operations and messages: the axis, squeezed and missing time, and the faults.

import { formatDuration, formatMoment, formatNumber, multiples, roundStep, shorten } from "./format.js";
import { AXIS_HEIGHT, itemsIn } from "./scene.js";

/**
 * @import {Frame} from "./paint.js"
 * @import {Fault, Track} from "./scene.js"
 * @import {View} from "./view.js"
 */

const TICK_SPACING = 110;
/** More faults than this in view are drawn in their own rows only. */
const MAX_TINTS = 200;

/**
 * @param {Frame} frame
 * @param {View} view
 */
export function paintAxis(frame, view) {
  const { pen, scene, layout, x, from, to, left, right } = frame;
  const column = (/** @type {number[]} */ [start, end]) => ({ left: x(start), right: x(end), top: AXIS_HEIGHT, bottom: layout.height });
  const inView = (/** @type {number[]} */ [start, end]) => end > from && start < to;
  layout.lanes.forEach(({ top, height }, index) => index % 2 || pen.box({ left, right, top, bottom: top + height }, { fill: "stripe" }));
  for (const gap of scene.gaps.filter(inView)) {
    const box = column(gap);
    pen.box(box, { fill: "rule", alpha: 0.6 });
    const middle = (Math.max(box.left, left) + Math.min(box.right, right)) / 2;
    if (box.right - box.left > 130) pen.text("operations left out", middle, (AXIS_HEIGHT + layout.lanesEnd) / 2, { align: "center", colour: "muted" });
  }
  const squeezed = view.squeezed.filter(inView);
  for (const idle of squeezed.filter(([start, end]) => x(end) - x(start) >= 2)) {
    const box = column(idle);
    const middle = (Math.max(box.left, left) + Math.min(box.right, right)) / 2;
    pen.box(box, { fill: "muted", alpha: 0.1 });
    if (box.right - box.left < 6) continue;
    const zigzag = multiples(AXIS_HEIGHT, layout.height, 6).flatMap((y, index) => [middle + (index % 2 ? 2 : -2), y]);
    pen.path([zigzag], { stroke: "muted", alpha: 0.45 });
    const spots = (/** @type {number} */ width) => [[Math.min(middle - width / 2, right - width), 11]];
    pen.label(`${formatDuration(idle[1] - idle[0])} idle`, spots, left, { size: 11, bold: true, colour: "muted" });
  }

  const step = Math.max(1, roundStep(((view.high - view.low) * TICK_SPACING) / (right - left)));
  // Between squeezed stretches the axis is straight, and ticks fall on the same round times as ever.
  const edges = [Math.max(from, 0), ...squeezed.flat(), Math.min(to, scene.end)];
  for (let index = 0; index < edges.length; index += 2) {
    for (const tick of multiples(edges[index], edges[index + 1], step)) {
      const at = Math.round(x(tick)) + 0.5;
      const text = scene.timed ? formatMoment(tick, step) : formatNumber(tick);
      pen.path([[at, AXIS_HEIGHT - 3, at, layout.height]], { stroke: "rule" });
      pen.label(text, (width) => [[at - width / 2, 11]], left, { size: 11, colour: "muted" });
    }
  }
  pen.path([[left, AXIS_HEIGHT - 0.5, right, AXIS_HEIGHT - 0.5]], { stroke: "rule" });
}

/**
 * Each fault is a labelled bar in the top rows, and a band over the hosts that it hit and their clients.
 * @param {Frame} frame
 */
export function paintFaults(frame) {
  const { pen, scene, layout, x, from, to, left, right } = frame;
  const rows = layout.faults.map((row) => ({ row, faults: itemsIn(row, from, to) }));
  const shown = rows.flatMap(({ faults }) => faults);
  for (const fault of shown.length <= MAX_TINTS ? shown : []) {
    const [start, end] = [x(fault.start), Math.max(x(fault.end), x(fault.start) + 2)];
    for (const { top, height } of tracksHit(frame, fault)) {
      pen.box({ left: start, right: end, top, bottom: top + height }, { fill: fault.colour, alpha: end - start < 4 ? 0.6 : 0.11 });
    }
    pen.path([[start, AXIS_HEIGHT, start, layout.height]], { stroke: fault.colour, alpha: 0.5, dash: [2, 3] });
  }
  for (const { row, faults } of rows) {
    for (const fault of faults) {
      const box = faultBox(frame, fault, row);
      pen.box(box, { fill: fault.colour, alpha: 0.22 });
      pen.box({ ...box, right: box.left + 2 }, { fill: fault.colour });
    }
  }
  for (const { row, faults } of shown.length <= MAX_TINTS ? rows : []) {
    for (const fault of faults) {
      const [start, y] = [Math.max(x(fault.start), left), row.top + row.height / 2 + 1];
      const spots = (/** @type {number} */ width) => [[start + 6, y], [start - width - 4, y]];
      [shorten(fault.label, 140), shorten(fault.label, 50), fault.kind].some((text) => pen.label(text, spots, left, { size: 11.5, halo: false }));
    }
  }
  const healed = x(scene.healed);
  if (scene.faults.length > 0 && scene.healed < scene.end && healed > left && healed < right) {
    pen.path([[healed, AXIS_HEIGHT, healed, layout.height]], { stroke: "valid", dash: [5, 3] });
    const heights = [...layout.faults.map(({ top }) => top + 10), layout.height - 8];
    const spots = (/** @type {number} */ width) => heights.flatMap((y) => [[healed + 5, y], [healed - width - 5, y]]);
    pen.label("all healed", spots, left, { size: 11.5, colour: "valid" });
  }
}

/**
 * @param {Frame} frame
 * @param {{start: number, until: number}} fault
 * @param {Track} row
 */
export function faultBox({ x }, { start, until }, { top, height }) {
  return { left: x(start), right: Math.max(x(until), x(start) + 2), top: top + 2, bottom: top + height };
}

/**
 * A fault that names no host is drawn over everything.
 * @param {Frame} frame
 * @param {Fault} fault
 * @returns {{top: number, height: number}[]}
 */
function tracksHit({ scene, layout }, fault) {
  const top = layout.lanes[0]?.top ?? layout.lanesEnd;
  if (fault.hosts.length === 0) return [{ top, height: layout.height - top }];
  const names = new Set(fault.hosts.map((host) => scene.hosts[host]));
  const hosts = fault.hosts.flatMap((host) => layout.hosts[host] ?? []);
  const bands = hosts.map((host) => ({ top: host.top + host.height * 0.2, height: host.height * 0.6 }));
  return [...bands, ...layout.lanes.filter((lane) => names.has(lane.items[0].node))];
}
