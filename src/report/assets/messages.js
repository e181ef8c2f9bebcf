// The message diagram: a line per host, an arrow per message, crashes, restarts and log lines.

import { shorten } from "./format.js";
import { itemsIn } from "./scene.js";

/**
 * @import {Frame} from "./paint.js"
 * @import {Arrow, Log, Track} from "./scene.js"
 */

/** With more messages than these in view, contents, then labels and arrowheads, then single lines would only blur. */
const MAX_WITH_CONTENTS = 60;
const MAX_WITH_LABELS = 400;
const MAX_ARROWS = 2500;

/** @param {Track} host */
export function lifeline(host) {
  return Math.round(host.top + host.height / 2) + 0.5;
}

/**
 * Where an arrow starts and ends. A lost message gets half way; one to its own sender hops along the line.
 * @param {Frame} frame
 * @param {Arrow} message
 */
export function arrowLine({ x, layout }, message) {
  const [top, bottom] = [message.from, message.to].map((host) => lifeline(layout.hosts[host] ?? layout.hosts[message.from]));
  const [start, end] = [x(message.start), x(message.until)];
  if (top === bottom) return [start, top, Math.max(end, start + 4), top - 9];
  return [start, top, end, message.received === null ? top + (bottom - top) * 0.6 : bottom];
}

/**
 * A message's contents without JSON's punctuation or its own kind again, or the size of raw traffic.
 * @param {Arrow} message
 */
function contents({ kind, body, bytes }) {
  if (body === null) return `${bytes.toLocaleString("en")} B`;
  const words = body.replace(/["{}]/g, "").replace(/,/g, " ");
  const [, name = "", rest = ""] = /^(?:(?:type|kind):)?([\w-]+)[: ]?(.*)$/s.exec(words) ?? [];
  const plain = (/** @type {string} */ word) => word.toLowerCase().replace(/[-_]/g, "");
  return plain(name) === plain(kind) ? rest : words;
}

/** @param {Frame} frame */
export function paintMessages(frame) {
  const { pen, layout, from, to, left, right } = frame;
  if (layout.hosts.length === 0) return;
  pen.path([[left, layout.lanesEnd + 4.5, right, layout.lanesEnd + 4.5]], { stroke: "rule" });
  pen.path(layout.hosts.map((host) => [left, lifeline(host), right, lifeline(host)]), { stroke: "muted" });
  paintCrashes(frame);
  const items = layout.hosts.flatMap((host) => itemsIn(host, from, to));
  const messages = items.filter((item) => item.type === "message");
  const logs = items.filter((item) => item.type === "log");
  if (messages.length > MAX_WITH_LABELS) paintCrowd(frame, messages);
  else for (const message of messages) paintArrow(frame, message);
  paintLogs(frame, logs);
  if (messages.length <= MAX_WITH_LABELS) for (const message of messages) labelArrow(frame, message, messages.length <= MAX_WITH_CONTENTS);
  if (messages.length + logs.length <= 2 * MAX_WITH_CONTENTS) for (const line of logs) labelLog(frame, line);
}

/** @param {Frame} frame */
function paintCrashes({ pen, scene, layout, x, from, to, left }) {
  const faults = layout.faults.flatMap((row) => itemsIn(row, from, to));
  for (const { kind, hosts, start, end, colour } of faults.length <= 100 ? faults : []) {
    for (const host of hosts.flatMap((index) => layout.hosts[index] ?? [])) {
      const [y, down, up] = [lifeline(host), x(start), x(end)];
      const say = (/** @type {string} */ text, /** @type {number} */ at) => {
        const spots = (/** @type {number} */ width) => [[at + 6, y - 10], [at + 6, y + 11], [at - width - 6, y - 10]];
        if (host.height >= 24) pen.label(text, spots, left, { size: 11, bold: true, colour });
      };
      if (kind === "crash") {
        pen.box({ left: down, right: up, top: y - 1.5, bottom: y + 1.5 }, { fill: "card" });
        pen.path([[Math.max(down, left), y, Math.min(up, pen.width), y]], { stroke: colour, dash: [2, 5] });
        pen.path(cross(down, y, 5), { stroke: colour, width: 2.5 });
        if (end < scene.end) pen.path([[up - 4, y - 6, up + 6, y, up - 4, y + 6]], { fill: colour });
      }
      if (kind === "crash" || end > start) say(kind, Math.max(down, left));
      if (kind === "crash" && end < scene.end) say("restart", up);
    }
  }
}

/**
 * @param {number} x
 * @param {number} y
 * @param {number} size
 */
function cross(x, y, size) {
  return [[x - size, y - size, x + size, y + size], [x - size, y + size, x + size, y - size]];
}

/**
 * The part of a line that is near the canvas: dashing one that reaches far beyond it takes very long.
 * @param {Frame} frame
 * @param {number[]} line
 */
function trimmed({ left, right }, [x0, y0, x1, y1]) {
  if (x0 >= left && x1 <= right) return [x0, y0, x1, y1];
  return [Math.max(x0, left - 20), Math.min(x1, right + 20)].flatMap((x) => [x, y0 + ((y1 - y0) * (x - x0)) / (x1 - x0 || 1)]);
}

/**
 * @param {Frame} frame
 * @param {Arrow} message
 * @param {number} width
 */
export function paintArrow(frame, message, width = 1.2) {
  const { pen } = frame;
  const line = arrowLine(frame, message);
  const [x0, y0, x1, y1] = line;
  const { lost } = message;
  pen.path([trimmed(frame, line)], { stroke: message.colour, width, dash: lost ? [6, 3] : message.held ? [1.5, 3] : [] });
  if (lost) return pen.path(cross(x1, y1, 4), { stroke: "invalid", width: 2 });
  if (message.received === null) return;
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const barb = (/** @type {number} */ turn) => [x1 - 8 * Math.cos(angle + turn), y1 - 8 * Math.sin(angle + turn)];
  pen.path([[x1, y1, ...barb(0.38), ...barb(-0.38)]], { fill: message.colour });
}

/**
 * @param {Frame} frame
 * @param {Arrow[]} messages
 */
function paintCrowd(frame, messages) {
  const { pen, layout, left } = frame;
  const every = Math.ceil(messages.length / MAX_ARROWS);
  for (let index = 0; index < messages.length; index += every) {
    pen.path([trimmed(frame, arrowLine(frame, messages[index]))], { stroke: messages[index].colour, alpha: 0.4 });
  }
  for (const message of messages.filter(({ lost }) => lost).slice(0, MAX_ARROWS)) {
    const [, , x, y] = arrowLine(frame, message);
    pen.path(cross(x, y, 2.5), { stroke: "invalid" });
  }
  const sample = every > 1 ? `, one in ${every} drawn` : "";
  const text = `${messages.length.toLocaleString("en")} messages${sample}: zoom in to read them`;
  pen.text(text, left + 4, layout.lanesEnd + 15, { size: 11, colour: "muted", halo: true });
}

/**
 * @param {Frame} frame
 * @param {Arrow} message
 * @param {boolean} roomy
 */
function labelArrow(frame, message, roomy) {
  const [x0, y0, x1, y1] = arrowLine(frame, message);
  // Labels go between the hosts' lines, nearest the receiver first: the arrows of a broadcast have parted by then.
  const { height } = frame.layout.hosts[0];
  const rises = [0, 1, 2, 3].flatMap((hop) => [0.3, 0.55, 0.78].map((part) => (hop + part) * height));
  const shares = rises.map((rise) => 1 - rise / Math.abs(y1 - y0)).filter((share) => share > 0);
  const spots = (/** @type {number} */ width) =>
    shares.length > 0 ? shares.map((share) => [x0 + (x1 - x0) * share - width / 2, y0 + (y1 - y0) * share]) : [[x1 + 4, y1 - 4]];
  const full = shorten(`${message.kind} ${contents(message)}`.trim(), 28);
  const texts = roomy || message.body === null ? [full, message.kind] : [message.kind];
  texts.some((text) => frame.pen.label(text, spots, frame.left, { size: 11, colour: message.colour }));
}

/** @param {Log} line */
function logColour({ level }) {
  return level === "ERROR" ? "invalid" : level === "WARN" ? "unknown" : "muted";
}

/**
 * @param {Frame} frame
 * @param {Log[]} logs By host, then time.
 */
function paintLogs({ pen, layout, x }, logs) {
  let last = "";
  for (const line of logs) {
    const [at, y] = [x(line.time), lifeline(layout.hosts[line.host])];
    const spot = `${line.host} ${Math.round(at / 4)} ${line.level}`;
    if (spot !== last) pen.path([[at - 4, y, at, y - 4, at + 4, y, at, y + 4]], { fill: logColour(line) });
    last = spot;
  }
}

/**
 * @param {Frame} frame
 * @param {Log} line
 */
function labelLog({ pen, layout, x, left }, line) {
  const [at, host] = [x(line.time), layout.hosts[line.host]];
  const spots = (/** @type {number} */ width) => [10, -10].flatMap((down) => [at + 3, at - width - 3].map((start) => [start, lifeline(host) + down]));
  if (host.height >= 24) pen.label(shorten(line.text, 40), spots, left, { size: 10.5, colour: logColour(line) });
}
