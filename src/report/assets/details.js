// Items in words: the tip for one, and the list of all that are in view.

import { html } from "./dom.js";
import { formatDuration, formatMoment, formatNumber, shorten } from "./format.js";
import { operationLabel } from "./lanes.js";
import { itemsIn } from "./scene.js";

/**
 * @import {Frame} from "./paint.js"
 * @import {Item, Scene} from "./scene.js"
 */

const MAX_LISTED = 300;
const ENDINGS = {
  ok: "ok",
  fail: "failed: it had no effect",
  info: "timed out: it may take effect at any later moment, or never",
  open: "never completed",
};

/**
 * @param {Scene} scene
 * @param {number} time
 * @param {number} step The least difference that should show.
 */
export function formatPlace(scene, time, step = 1e3) {
  return scene.timed ? formatMoment(time, step) : `${scene.unit} ${formatNumber(Math.round(time))}`;
}

/**
 * @param {Scene} scene
 * @param {Item} item
 * @returns {[string, Record<string, string>]} A title, and facts of which the empty ones are left out.
 */
function describe(scene, item) {
  const span = (/** @type {number} */ start, /** @type {number} */ end) => {
    const length = scene.timed ? ` (${formatDuration(end - start)})` : "";
    return start === end ? formatPlace(scene, start) : `${formatPlace(scene, start)} to ${formatPlace(scene, end)}${length}`;
  };
  switch (item.type) {
    case "operation":
      return [`process ${item.process}: ${shorten(operationLabel(item), 60)}`, {
        outcome: ENDINGS[item.outcome],
        witness: item.pin ? `operation ${item.pin}` : "",
        key: item.key,
        ...(operationLabel(item).length > 60 ? { argument: item.input, result: item.output } : {}),
        error: item.error,
        node: item.node,
        [item.waits ? "waited" : "ran"]: span(item.start, item.end),
        held: item.holds ? span(item.end, item.until) : "",
        line: String(item.line),
      }];
    case "message":
      return [`${item.kind} from ${scene.hosts[item.from]} to ${scene.hosts[item.to]}`, {
        contents: item.body ?? "",
        size: `${formatNumber(item.bytes)} bytes`,
        fate: item.lost ? "lost" : item.received === null ? "not received when the run ended" : item.held ? "held back by a partition or a pause" : "",
        time: span(item.sent, item.received ?? item.sent),
      }];
    case "fault":
      return [item.label, { kind: item.kind, hosts: item.hosts.map((host) => scene.hosts[host]).join(", "), time: span(item.start, item.end) }];
    case "log":
      return [`${scene.hosts[item.host]} logs`, { [item.level]: item.text, time: span(item.time, item.time) }];
  }
}

/**
 * @param {Scene} scene
 * @param {Item} item
 */
export function tipContents(scene, item) {
  const [title, facts] = describe(scene, item);
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [html("dt", {}, [name]), html("dd", {}, [value])] : []));
  return [html("strong", {}, [title]), html("dl", {}, rows)];
}

/** @param {Frame} frame */
export function listing({ scene, layout, from, to }) {
  const items = layout.tracks.flatMap((track) => itemsIn(track, from, to)).sort((a, b) => a.start - b.start);
  const rows = items.slice(0, MAX_LISTED).map((item) => {
    const [title, facts] = describe(scene, item);
    const rest = Object.entries(facts).flatMap(([name, value]) => (value && name !== "time" ? [`${name} ${value}`] : []));
    return html("tr", {}, [html("th", {}, [formatPlace(scene, item.start)]), html("td", {}, [title]), html("td", {}, [rest.join(" · ")])]);
  });
  const more = items.length > MAX_LISTED ? `${formatNumber(items.length - MAX_LISTED)} more are in view: zoom in to list them.` : "";
  return [html("table", { class: "words" }, rows), html("p", { class: "aside" }, [more])];
}
