// The timeline's pointer, keyboard and toolbar.

import { find, html } from "./dom.js";

/** @import {Timeline} from "./timeline.js" */

/** With more keys than this, one is typed instead of chosen from a list. */
const MAX_LISTED_KEYS = 1000;

/** @param {Timeline} timeline */
export function connectControls(timeline) {
  const { scene, view, canvas } = timeline;
  const showKey = connectKeyFilter(timeline);
  const squeeze = connectSqueeze(timeline);
  const witnessKeys = new Set(scene.witness.map((operation) => operation.key));
  const showWitness = () => {
    showKey(witnessKeys.size === 1 ? scene.witness[0].key : "");
    view.frame(...timeline.opening);
  };
  const zoom = (/** @type {number} */ factor) => {
    const chosen = timeline.chosen && view.place(timeline.chosen.item.start);
    view.zoom(factor, chosen !== null && chosen > view.low && chosen < view.high ? chosen : undefined);
  };
  /** @type {Map<string, () => void>} */
  const actions = new Map(Object.entries({
    w: showWitness, W: showWitness, 0: () => view.showAll(), Escape: () => timeline.choose(null),
    "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2),
    "Shift ArrowLeft": () => view.pan(-0.25), "Shift ArrowRight": () => view.pan(0.25),
    ArrowLeft: () => timeline.step(-1, 0), ArrowRight: () => timeline.step(1, 0),
    ArrowUp: () => timeline.step(0, -1), ArrowDown: () => timeline.step(0, 1),
  }));
  canvas.addEventListener("keydown", (event) => {
    const action = (event.shiftKey && actions.get(`Shift ${event.key}`)) || actions.get(event.key);
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    timeline.redraw();
  });
  for (const button of document.querySelectorAll("button[data-key]")) {
    button.addEventListener("click", () => {
      actions.get(button.getAttribute("data-key") ?? "")?.();
      timeline.redraw();
    });
  }
  document.querySelectorAll("#witness button").forEach((button, index) => {
    button.addEventListener("click", () => {
      const operation = scene.witness[index];
      if (!timeline.choiceOf(operation)) showKey(operation.key);
      canvas.focus();
      view.frame(operation.start, operation.until);
      view.zoom(2);
      timeline.reveal(timeline.choiceOf(operation));
    });
  });
  canvas.addEventListener("focus", () => {
    if (!canvas.matches(":focus-visible") || timeline.chosen) return;
    const first = scene.witness.length > 0 ? timeline.choiceOf(scene.witness[0]) : null;
    if (first && first.item.until >= view.from && first.item.start <= view.to) timeline.choose(first);
    else timeline.step(0, 0);
  });
  canvas.addEventListener("blur", () => timeline.choose(null));
  connectPointer(timeline);

  // Squeezing bends the axis, so it is on at first only where idle time would take up half of a failure's view or run.
  const mostlyIdle = (/** @type {number[]} */ [from, to]) => view.place(to) - view.place(from) < (to - from) / 2;
  squeeze(true);
  squeeze(timeline.failed && [timeline.opening, [0, scene.end]].some(mostlyIdle));
  showWitness();
  timeline.redraw();
}

/** @param {Timeline} timeline */
function connectPointer(timeline) {
  const { view, canvas } = timeline;
  const width = () => canvas.clientWidth - timeline.left;
  /** Where each finger, or the mouse, was last seen while down. @type {Map<number, number>} */
  const down = new Map();
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    down.set(event.pointerId, event.offsetX);
    timeline.choose(timeline.choiceAt(event.offsetX, event.offsetY));
  });
  canvas.addEventListener("lostpointercapture", (event) => down.delete(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    const [x, last] = [event.offsetX, down.get(event.pointerId)];
    if (last === undefined) {
      const choice = timeline.choiceAt(x, event.offsetY);
      if (choice?.item !== timeline.chosen?.item) timeline.choose(choice);
      return;
    }
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    if (other === undefined) view.pan((last - x) / width());
    else if (Math.abs(x - other) > 10) view.zoom(Math.abs((last - other) / (x - other)), timeline.placeAt(other));
    down.set(event.pointerId, x);
    if (x !== last) timeline.choose(null);
  });
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && timeline.choose(null));
  canvas.addEventListener("dblclick", (event) => {
    view.zoom(event.shiftKey ? 3 : 1 / 3, timeline.placeAt(event.offsetX));
    timeline.redraw();
  });
  // A plain wheel is left to scroll the page.
  canvas.addEventListener("wheel", (event) => {
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
    if (event.ctrlKey || event.metaKey) view.zoom(Math.exp(Math.max(-0.4, Math.min(0.4, (event.deltaY * pixels) / 100))), timeline.placeAt(event.offsetX));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.pan(((event.deltaX || event.deltaY) * pixels) / width());
    else return;
    event.preventDefault();
    timeline.choose(null);
  }, { passive: false });
}

/**
 * @param {Timeline} timeline
 * @returns {(key: string) => void} Shows one key, or all for the empty text.
 */
function connectKeyFilter(timeline) {
  const keys = new Set(timeline.scene.operations.map((operation) => operation.key));
  if (keys.size < 2) return () => {};
  const listed = keys.size > MAX_LISTED_KEYS ? [] : [...keys].filter(Boolean).sort(new Intl.Collator("en", { numeric: true }).compare);
  const options = [html("option", { value: "" }, [`all ${listed.length}`]), ...listed.map((key) => html("option", { value: key }, [key]))];
  const field = listed.length > 0 ? html("select", {}, options) : html("input", { type: "search", placeholder: "all", size: 10 });
  const label = find("#keys", HTMLLabelElement);
  label.append(field);
  label.hidden = false;
  // A key that is a string is found without its quotes too.
  field.addEventListener("input", () => timeline.filter(!field.value || keys.has(field.value) ? field.value : JSON.stringify(field.value)));
  return (key) => {
    field.value = key;
    timeline.filter(key);
  };
}

/**
 * @param {Timeline} timeline
 * @returns {(on: boolean) => void}
 */
function connectSqueeze(timeline) {
  const box = find("#squeeze", HTMLInputElement);
  const squeeze = (/** @type {boolean} */ on) => {
    box.checked = on;
    timeline.view.squeeze(on);
    timeline.redraw();
  };
  box.parentElement?.toggleAttribute("hidden", timeline.view.idle.length === 0);
  box.addEventListener("change", () => squeeze(box.checked));
  return squeeze;
}
