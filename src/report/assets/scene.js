// A report's timeline as items on tracks: rows of faults, a lane per client and a line per host.

import { categoryColour } from "./format.js";

/**
 * @import {Timeline, FaultSpan, Message, LogLine} from "./report.js"
 *
 * @typedef {object} Operation
 * @property {"operation"} type
 * @property {number} start
 * @property {number} end
 * @property {number} until The end of its hold, or its own end.
 * @property {boolean} holds
 * @property {boolean} waits Whether it asks for a lock.
 * @property {"ok" | "fail" | "info" | "open"} outcome
 * @property {number} pin Its number in the witness, or 0.
 * @property {number} lane
 * @property {number} line
 * @property {string} process
 * @property {string} f
 * @property {string} key
 * @property {string} input
 * @property {string} output
 * @property {string} node
 * @property {string} error
 *
 * @typedef {FaultSpan & {type: "fault", until: number, colour: string}} Fault
 * @typedef {Message & {type: "message", start: number, until: number, colour: string, lost: boolean}} Arrow
 * @typedef {LogLine & {type: "log", start: number, until: number}} Log
 * @typedef {Operation | Fault | Arrow | Log} Item
 * @typedef {{first: Operation, second: Operation, start: number, until: number}} Overlap
 *
 * @typedef {ReturnType<typeof readScene>} Scene
 * @typedef {ReturnType<typeof layOut>} Layout
 */

/**
 * @template {Item} [T=Item]
 * @typedef {object} Track
 * @property {T[]} items In order of their starts.
 * @property {number[]} reach The latest end among the items so far, for finding those in view.
 * @property {number} top
 * @property {number} height
 */

export const AXIS_HEIGHT = 22;
const CAPTION_HEIGHT = 18;
const FAULT_COLOURS = new Map(Object.entries({ crash: "c3", kill: "c3", pause: "c1", delay: "c6", reset: "c7", clock: "c5" }));

/** @param {string} kind */
export function faultColour(kind) {
  return FAULT_COLOURS.get(kind) ?? "fault";
}

/** @param {Timeline} timeline */
export function readScene({ axis, end, texts, operations: columns, witness: rows, overlaps: pairs, gaps, trace }) {
  const locks = columns.held.length > 0;
  const operations = columns.start.map((start, row) => {
    const [held, f, finish] = [columns.held[row], texts[columns.f[row]], start + columns.length[row]];
    return /** @satisfies {Operation} */ ({
      type: "operation", start, end: finish, until: finish + (held ?? 0), f, pin: 0,
      holds: typeof held === "number", waits: locks && f === "acquire",
      outcome: /** @type {const} */ (["ok", "fail", "info", "open"])[columns.outcome[row]],
      lane: columns.lane[row], line: columns.line[row], process: texts[columns.process[row]], key: texts[columns.key[row]],
      input: texts[columns.input[row]], output: texts[columns.output[row]], node: texts[columns.node[row]], error: texts[columns.error[row]],
    });
  });
  const witness = rows.map((row, index) => Object.assign(operations[row], { pin: index + 1 }));
  /** @type {Overlap[]} */
  const overlaps = pairs.map(([a, b]) => {
    const [first, second] = [operations[a], operations[b]];
    return { first, second, start: second.end, until: Math.min(first.until, second.until) };
  });

  const flights = trace.messages.flatMap(({ sent, received, held }) => (received === null || held ? [] : [received - sent]));
  const flight = median(flights);
  const longestFlight = Math.min(3 * flight, flights.reduce((a, b) => Math.max(a, b), 0));
  const kinds = new Map([...new Set(trace.messages.map(({ kind }) => kind))].map((kind, index) => [kind, categoryColour(index)]));
  /** @type {Arrow[]} */
  const messages = trace.messages.map((message) => {
    const until = message.received ?? message.sent + flight / 2;
    // One that was sent just before the run ended may simply not have arrived yet.
    const lost = message.received === null && end - message.sent > longestFlight;
    return { ...message, type: "message", start: message.sent, until, lost, colour: kinds.get(message.kind) ?? "text" };
  });
  /** @type {Fault[]} */
  const faults = trace.faults.map((fault) => ({ ...fault, type: "fault", until: fault.end, colour: faultColour(fault.kind) }));
  /** @type {Log[]} */
  const logs = trace.logs.map((line) => ({ ...line, type: "log", start: line.time, until: line.time }));

  const times = [0, end];
  for (const items of [operations, messages, faults, logs]) for (const item of items) times.push(item.start, item.until);
  for (const operation of operations) if (operation.holds) times.push(operation.end);
  const moments = Float64Array.from(times).sort().filter((time, index, all) => index === 0 || time !== all[index - 1]);
  const { hosts, healed } = trace;
  const timed = axis === "simulated" || axis === "recorded";
  const unit = { simulated: "simulated time", recorded: "time", lines: "line", events: "event" }[axis];
  return { axis, timed, unit, end: Math.max(end, 1), gaps, hosts, healed, operations, witness, overlaps, faults, messages, logs, kinds, flight, moments };
}

/**
 * Places the tracks from top to bottom, with only the operations on `key` if one is given.
 * @param {Scene} scene
 * @param {string} key
 */
export function layOut(scene, key) {
  let bottom = AXIS_HEIGHT;
  /**
   * @template {Item} T
   * @param {T[]} items
   * @param {number} height
   * @returns {Track<T>}
   */
  const track = (items, height) => {
    let latest = 0;
    bottom += height;
    return { items, reach: items.map((item) => (latest = Math.max(latest, item.until))), top: bottom - height, height };
  };
  const faults = stack(scene.faults).map((items) => track(items, 19));

  /** @type {Operation[][]} */
  const byLane = [];
  for (const operation of scene.operations) if (!key || operation.key === key) (byLane[operation.lane] ??= []).push(operation);
  const used = byLane.filter(Boolean);
  const pinned = new Set(scene.witness.map((operation) => operation.lane));
  // Among many clients, those of the witness come first, where they are seen without scrolling.
  if (used.length > 20) used.sort((a, b) => Number(pinned.has(b[0].lane)) - Number(pinned.has(a[0].lane)));
  const drawsHosts = scene.messages.length + scene.logs.length > 0;
  // Both parts should fit the first screen, and a canvas cannot be much over 16,000 device pixels high.
  const laneHeight = clamp((drawsHosts ? 170 : 440) / used.length, Math.min(12, 2000 / used.length), 38);
  bottom += 4;
  const lanes = used.map((items) => track(items, pinned.has(items[0].lane) ? Math.max(laneHeight, pinned.size > 20 ? 18 : 28) : laneHeight));
  const lanesEnd = bottom;

  /** @type {(Arrow | Log)[][]} */
  const byHost = drawsHosts ? scene.hosts.map(() => []) : [];
  for (const message of scene.messages) byHost[message.from]?.push(message);
  for (const line of scene.logs) byHost[line.host]?.push(line);
  if (drawsHosts) bottom += CAPTION_HEIGHT;
  const hostHeight = clamp(280 / byHost.length, Math.min(16, 2000 / byHost.length), 76);
  const hosts = byHost.map((items) => track(items.sort((a, b) => a.start - b.start), hostHeight));
  /** @type {Track[]} */
  const tracks = [...faults, ...lanes, ...hosts];
  const laneByNumber = new Map(lanes.map((lane) => [lane.items[0].lane, lane]));
  return { key, faults, lanes, laneByNumber, lanesEnd, hosts, tracks, height: Math.ceil(bottom + 4) };
}

/**
 * Spreads faults over a few rows, each on the one that has been free the longest, which leaves room for labels.
 * @param {Fault[]} faults
 */
function stack(faults) {
  /** @type {{items: Fault[], until: number}[]} */
  const rows = [];
  for (const fault of faults) {
    let row = rows.reduce((a, b) => (b.until < a.until ? b : a), rows[0]);
    if (rows.length < 2 || (row.until >= fault.start && rows.length < 6)) rows.push((row = { items: [], until: 0 }));
    row.items.push(fault);
    row.until = Math.max(row.until, fault.until);
  }
  return rows.map((row) => row.items);
}

/**
 * The items of a track that touch a stretch of time.
 * @template {Item} T
 * @param {Track<T>} track
 * @param {number} from
 * @param {number} to
 */
export function itemsIn({ items, reach }, from, to) {
  const first = firstWhere(items.length, (index) => reach[index] >= from);
  return items.slice(first, firstWhere(items.length, (index) => items[index].start > to)).filter((item) => item.until >= from);
}

/**
 * The first index for which `test` holds, given that it holds for all later ones; `length` if there is none.
 * @param {number} length
 * @param {(index: number) => boolean} test
 */
export function firstWhere(length, test) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {ArrayLike<number>} numbers */
export function median(numbers) {
  return Float64Array.from(numbers).sort()[numbers.length >>> 1] ?? 0;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
