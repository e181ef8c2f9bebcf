// The page of lock costs: every workload on the same charts, and each one's messages beside its formula.

import { find, html, openPage } from "./dom.js";
import { categoryColour, formatDuration, formatNumber } from "./format.js";
import { plot } from "./plot.js";

/**
 * @import {Cost, Costs} from "./report.js"
 * @import {PlotAxis, Series} from "./plot.js"
 * @typedef {{title: string, y: PlotAxis, of: (row: Cost) => number | null}} Figure
 * @typedef {{label: string, rows: Cost[], x: PlotAxis, at: (row: Cost) => number}} Slice
 */

const costs = /** @type {Costs} */ (openPage());
const sizes = [...new Set(costs.rows.map((row) => row.nodes))];
const loads = [...new Set(costs.rows.map((row) => row.load))];

/** @type {PlotAxis} */
const SIZE_AXIS = { label: "nodes", format: formatNumber, ticks: sizes.length <= 12 ? sizes : undefined };
/** @type {PlotAxis} */
const LOAD_AXIS = { label: "load", format: (place) => loads[place - 0.5], ticks: loads.map((_, index) => index + 0.5), max: loads.length };

/** @type {Figure[]} */
const FIGURES = [
  { title: "Messages per entry", y: { label: "messages", format: formatNumber, log: true }, of: (row) => row.messages_per_entry },
  { title: "Throughput", y: { label: "entries per second", format: formatNumber }, of: (row) => row.entries_per_second },
  { title: "Median wait", y: { label: "wait", format: formatDuration, log: true }, of: (row) => row.wait.p50 },
  { title: "99th percentile of the wait", y: { label: "wait", format: formatDuration, log: true }, of: (row) => row.wait.p99 },
  { title: "Handover", y: { label: "message delays", format: formatNumber }, of: (row) => row.handover },
  { title: "Fairness", y: { label: "Jain's index", format: formatNumber, max: 1 }, of: (row) => row.fairness },
];

/**
 * @param {string} load
 * @returns {Slice}
 */
function overSizes(load) {
  return { label: `${load}, by size`, rows: costs.rows.filter((row) => row.load === load), x: SIZE_AXIS, at: (row) => row.nodes };
}

/**
 * @param {number} nodes
 * @returns {Slice}
 */
function overLoads(nodes) {
  const rows = costs.rows.filter((row) => row.nodes === nodes);
  return { label: `${nodes} nodes, by load`, rows, x: LOAD_AXIS, at: (row) => loads.indexOf(row.load) + 0.5 };
}

/**
 * @param {Slice} slice
 * @param {string} workload
 * @param {Figure["of"]} of
 * @returns {[number, number][]}
 */
function pointsOf({ rows, at }, workload, of) {
  return rows.flatMap((row) => {
    const value = row.workload === workload ? of(row) : null;
    return value === null ? [] : [[at(row), value]];
  });
}

/**
 * Lines often coincide, so they differ in dash and mark as well as in colour.
 * @param {string} label
 * @param {number} index
 * @param {[number, number][]} points
 * @returns {Series}
 */
function nthLine(label, index, points) {
  const mark = /** @type {const} */ (["dot", "triangle", "cross"])[index % 3];
  return { label, points, mark, join: "line", colour: categoryColour(index), dash: ["", "9 3"][index % 2] };
}

/** @param {Slice} slice */
function compare(slice) {
  const charts = FIGURES.flatMap(({ title, y, of }) => {
    const series = costs.workloads.map(({ name }, index) => nthLine(name, index, pointsOf(slice, name, of)));
    return series.some((line) => line.points.length > 0) ? [plot({ title, x: slice.x, y, series })] : [];
  });
  find("#compared", HTMLElement).replaceChildren(...charts);
}

/** @param {string} workload */
function besideFormula(workload) {
  const slices = sizes.length > 1 ? loads.map(overSizes) : sizes.map(overLoads);
  const measured = slices.map((slice, index) =>
    nthLine(sizes.length > 1 ? loads[index] : "measured", index, pointsOf(slice, workload, (row) => row.messages_per_entry)),
  );
  const [least, most] = [0, 1].map((end) => pointsOf(slices[0], workload, (row) => row.formula?.[end] ?? null));
  const isExact = least.every(([, value], index) => value === most[index][1]);
  const points = isExact ? most : [...most, ...least.reverse(), most[0]];
  /** @type {Series[]} */
  const formula = points.length > 0 ? [{ label: isExact ? "formula" : "formula's range", points, join: "line", colour: "muted", dash: "2 3" }] : [];
  return plot({ title: workload, x: slices[0].x, y: { label: "messages per entry", format: formatNumber }, series: [...measured, ...formula] });
}

const choices = [...(sizes.length > 1 ? loads.map(overSizes).reverse() : []), ...sizes.map(overLoads).reverse()];
const chooser = find("#slice", HTMLSelectElement);
chooser.append(...choices.map((slice) => html("option", {}, [slice.label])));
chooser.addEventListener("change", () => compare(choices[chooser.selectedIndex]));
compare(choices[0]);
find("#formulas", HTMLElement).append(...costs.workloads.map(({ name }) => besideFormula(name)));
