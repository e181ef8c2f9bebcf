// A histogram and a percentile curve for each operation.

import { html } from "./dom.js";
import { formatDuration, formatNumber } from "./format.js";
import { plot } from "./plot.js";

/**
 * @import {Latency} from "./report.js"
 * @typedef {Latency & {label: string, colour: string, dash: string, group?: string}} Curve The outcomes of one `group` share a histogram's 100%.
 */

const HISTOGRAM_BINS = 48;

/**
 * @param {Element} container
 * @param {Curve[]} curves Those of one operation share its charts.
 */
export function drawLatency(container, curves) {
  for (const f of new Set(curves.map((curve) => curve.f))) {
    const own = curves.filter((curve) => curve.f === f);
    if (own.every((curve) => curve.nanos.max === 0)) container.append(html("p", { class: "aside" }, [`Every ${f} took no time at all.`]));
    else container.append(drawHistogram(f, own), drawPercentiles(f, own));
  }
}

/**
 * @param {string} f
 * @param {Curve[]} curves
 */
function drawHistogram(f, curves) {
  const values = curves.flatMap((curve) => curve.nanos.buckets.map(([nanos]) => nanos));
  const low = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), Infinity) / 1.05;
  const growth = ((values.reduce((a, b) => Math.max(a, b)) * 1.05) / low) ** (1 / HISTOGRAM_BINS);
  const zero = low / growth ** 5;
  const series = curves.map((curve) => {
    /** @type {[number, number][]} */
    const bins = Array.from({ length: HISTOGRAM_BINS + 1 }, (_, bin) => [low * growth ** bin, 0]);
    /** @type {[number, number]} */
    const instant = [0, 0];
    const all = curves.reduce((sum, other) => sum + (other.group === curve.group ? other.nanos.count : 0), 0);
    for (const [nanos, count] of curve.nanos.buckets) {
      const bin = nanos === 0 ? instant : bins[Math.floor(Math.log(nanos / low) / Math.log(growth))];
      bin[1] += (100 * count) / all;
    }
    const used = bins.slice(bins.findIndex((bin) => bin[1] > 0), bins.findLastIndex((bin) => bin[1] > 0) + 2);
    /** @type {[number, number][]} */
    const first = instant[1] > 0 ? [instant, [zero * growth, 0]] : [];
    return { ...curve, join: /** @type {const} */ ("area"), points: [...first, ...used] };
  });
  const y = { label: "share of operations", format: (/** @type {number} */ share) => `${formatNumber(share)}%` };
  return plot({ title: `${f}: histogram`, x: { label: "latency", log: true, zero, format: formatDuration }, y, series });
}

/**
 * As in HdrHistogram's own charts, each further nine takes the same room: x is one over the share that is slower.
 * @param {string} f
 * @param {Curve[]} curves
 */
function drawPercentiles(f, curves) {
  const series = curves.map((curve) => {
    /** @type {[number, number][]} */
    const points = [];
    let slower = curve.nanos.count;
    for (const [nanos, count] of curve.nanos.buckets) {
      const from = curve.nanos.count / slower;
      slower -= count;
      const to = curve.nanos.count / Math.max(slower, 0.5);
      if (to > 1.02 * (points.at(-1)?.[0] ?? 0) || slower === 0) points.push([from, nanos], [to, nanos]);
    }
    return { ...curve, join: /** @type {const} */ ("line"), points };
  });
  const format = (/** @type {number} */ x) => `p${Number((100 - 100 / x).toFixed(Math.max(0, Math.ceil(Math.log10(x)) - 1)))}`;
  const ticks = [1, 2, ...Array.from({ length: 9 }, (_, nines) => 10 ** (nines + 1))];
  const x = { label: "percentile", log: true, format, ticks, max: 10 };
  return plot({ title: `${f}: percentiles`, x, y: { label: "latency", log: true, format: formatDuration }, series });
}
