// A chart of lines, steps or marks on linear or logarithmic axes, in SVG so that it follows the page's colours.

import { html, svg } from "./dom.js";
import { multiples, roundStep, shorten } from "./format.js";

/**
 * @typedef {object} PlotAxis
 * @property {string} label
 * @property {(value: number) => string} format
 * @property {boolean} [log]
 * @property {number} [zero] Where a logarithmic axis draws zero. By default, a little below the least other value.
 * @property {number[]} [ticks]
 * @property {number} [max] The least that the axis reaches.
 *
 * @typedef {object} Series
 * @property {string} label
 * @property {string} colour The name of a colour of the style sheet.
 * @property {[number, number][]} points
 * @property {"line" | "area" | "none"} join How the points are joined. An area is a histogram: each point starts a bar.
 * @property {string} [dash]
 * @property {keyof typeof MARKS} [mark]
 *
 * @typedef {{start: number, end: number, label: string, colour: string}} Band
 * @typedef {{title: string, x: PlotAxis, y: PlotAxis, series: Series[], bands?: Band[]}} Plot
 * @typedef {{at: (value: number) => number, ticks: number[]}} Scale
 */

const BOX = { width: 600, height: 230, left: 66, right: 578, top: 14, bottom: 192 };
const MARKS = { dot: "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0", cross: "m-3-3l6 6m0-6l-6 6", triangle: "m0-3.5l3.5 6h-7z" };

/** @param {Plot} chart */
export function plot(chart) {
  const points = chart.series.flatMap((series) => series.points);
  const x = makeScale(chart.x, points.map((point) => point[0]), BOX.left, BOX.right);
  const y = makeScale(chart.y, points.map((point) => point[1]), BOX.bottom, BOX.top);
  const picture = svg("svg", { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "img", "aria-label": chart.title }, [
    ...drawGrid(chart, x, y),
    ...drawBands(chart.bands ?? [], x),
    ...chart.series.map((series) => drawSeries(series, series.points.map(([a, b]) => [x.at(a), y.at(b)]))),
  ]);
  const readout = html("output");
  picture.addEventListener("pointerleave", () => (readout.value = ""));
  picture.addEventListener("pointermove", (event) => {
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM()?.inverse());
    let nearest = Infinity;
    for (const series of chart.series) {
      for (const [a, b] of series.points) {
        const distance = Math.hypot(x.at(a) - pointer.x, y.at(b) - pointer.y);
        if (distance >= nearest) continue;
        nearest = distance;
        readout.value = `${series.label}: ${chart.y.format(b)} at ${chart.x.format(a)}`;
      }
    }
  });
  const caption = html("figcaption", {}, [html("span", {}, [chart.title]), readout]);
  return html("figure", {}, [caption, picture, html("p", { class: "legend" }, chart.series.map(drawKey))]);
}

/**
 * @param {PlotAxis} axis
 * @param {number[]} values
 * @param {number} from
 * @param {number} to
 * @returns {Scale}
 */
function makeScale(axis, values, from, to) {
  const most = values.reduce((a, b) => Math.max(a, b), axis.max ?? 0) || 1;
  if (!axis.log) {
    const step = roundStep(most / 6);
    const high = axis.max ?? Math.ceil(most / step) * step;
    return { at: (value) => from + ((to - from) * value) / high, ticks: axis.ticks ?? multiples(0, high, step) };
  }
  const least = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), most);
  const hasZero = values.includes(0);
  const margin = axis.ticks ? 1 : Math.max(1.15, (most / least) ** 0.03);
  const low = hasZero ? (axis.zero ?? least / Math.max(2, (most / least) ** 0.15)) : least / margin;
  const high = most * margin;
  const at = (/** @type {number} */ value) => from + ((to - from) * Math.log(Math.max(value, low) / low)) / Math.log(high / low);
  const ticks = axis.ticks?.filter((tick) => tick <= high) ?? logTicks(least / margin, high);
  return { at, ticks: hasZero ? [0, ...ticks.filter((tick) => Math.abs((at(tick) - from) / (to - from)) > 0.08)] : ticks };
}

/**
 * @param {number} low
 * @param {number} high
 */
function logTicks(low, high) {
  const decades = Math.log10(high / low);
  if (decades < 0.8) return multiples(low, high, roundStep((high - low) / 5));
  const powers = multiples(Math.floor(Math.log10(low)), Math.log10(high), Math.ceil(decades / 7));
  const factors = decades < 2.4 ? [1, 2, 5] : [1];
  return powers.flatMap((power) => factors.map((factor) => factor * 10 ** power)).filter((tick) => tick >= low && tick <= high);
}

/**
 * @param {Plot} chart
 * @param {Scale} x
 * @param {Scale} y
 */
function drawGrid(chart, x, y) {
  const { left, right, top, bottom } = BOX;
  const centred = { "text-anchor": "middle" };
  return [
    ...x.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${x.at(tick)} ${top}V${bottom + 4}` }),
      svg("text", { x: x.at(tick), y: bottom + 16, ...centred }, [chart.x.format(tick)]),
    ]),
    ...y.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${left - 4} ${y.at(tick)}H${right}` }),
      svg("text", { x: left - 7, y: y.at(tick) + 4, "text-anchor": "end" }, [chart.y.format(tick)]),
    ]),
    svg("path", { class: "grid", fill: "none", d: `M${left} ${top}V${bottom}H${right}` }),
    svg("text", { x: (left + right) / 2, y: bottom + 32, ...centred }, [chart.x.label]),
    svg("text", { transform: `translate(9 ${(top + bottom) / 2}) rotate(-90)`, ...centred }, [chart.y.label]),
  ];
}

/**
 * @param {Band[]} bands In order of their starts.
 * @param {Scale} x
 */
function drawBands(bands, x) {
  let labelled = 0;
  return bands.flatMap(({ start, end, label, colour }) => {
    const [left, style] = [x.at(start), `fill: var(--${colour})`];
    const box = { x: left, y: BOX.top, width: Math.max(1, x.at(end) - left), height: BOX.bottom - BOX.top };
    const band = svg("rect", { ...box, style, opacity: 0.12 }, [svg("title", {}, [label])]);
    const text = shorten(label, 20);
    if (left < labelled || left + text.length * 6 > BOX.width) return [band];
    labelled = left + text.length * 6 + 6;
    return [band, svg("text", { x: left, y: BOX.top - 4, style }, [text])];
  });
}

/**
 * @param {Series} series
 * @param {number[][]} points In the picture's own units.
 * @param {number} floor Where an area's bars stand.
 */
function drawSeries({ colour, join, dash, mark }, points, floor = BOX.bottom) {
  const group = svg("g", { style: `color: var(--${colour})`, stroke: "currentColor", "stroke-linejoin": "round" });
  const line = { "stroke-width": 1.6, "stroke-dasharray": dash || "none" };
  if (join === "line" && points.length > 0) group.append(svg("path", { ...line, fill: "none", d: `M${points.join("L")}` }));
  if (join === "area" && points.length > 0) {
    const d = `M${points[0][0]} ${floor}${points.map(([x, y]) => `H${x}V${y}`).join("")}V${floor}`;
    group.append(svg("path", { ...line, fill: "currentColor", "fill-opacity": 0.16, d }));
  }
  if (mark) group.append(svg("path", { fill: "currentColor", "fill-opacity": 0.5, d: points.map((at) => `M${at}${MARKS[mark]}`).join("") }));
  return group;
}

/** @param {Series} series */
function drawKey(series) {
  const points = { none: [[12, 6]], line: [[2, 6], [22, 6]], area: [[2, 2], [22, 11]] }[series.join];
  return html("span", {}, [svg("svg", { width: 24, height: 12, "aria-hidden": "true" }, [drawSeries(series, points, 11)]), series.label]);
}
