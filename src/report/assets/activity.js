// Latency and throughput over a run, against its faults.

import { OUTCOMES, categoryColour, formatDuration, formatNumber } from "./format.js";
import { plot } from "./plot.js";
import { faultColour } from "./scene.js";

/** @import {RunReport} from "./report.js" */

/** More bands than this are thinner than a pixel. */
const MAX_BANDS = 500;

/**
 * @param {Element} container
 * @param {RunReport} report Of a history whose axis is time.
 */
export function drawActivity(container, { activity, timeline }) {
  const slices = activity[0].ended.length;
  const slice = timeline.end / slices;
  const names = [...new Set(activity.map((series) => series.f))];
  const styled = activity.map((series) => ({
    ...series,
    label: `${series.f} ${OUTCOMES[series.outcome].name}`,
    colour: categoryColour(names.indexOf(series.f)),
  }));
  const x = { label: timeline.axis === "simulated" ? "simulated time" : "time", format: formatDuration, max: timeline.end };
  const bands = timeline.trace.faults.slice(0, MAX_BANDS).map((fault) => ({ ...fault, label: fault.kind, colour: faultColour(fault.kind) }));

  const latencies = styled.map((series) => ({
    ...series,
    join: /** @type {const} */ ("none"),
    mark: OUTCOMES[series.outcome].mark,
    points: series.latency.flatMap((pair, index) => [...new Set(pair)].map((nanos) => point((index + 0.5) * slice, nanos))),
  }));
  const latency = { label: "median and maximum latency", log: true, format: formatDuration };
  container.append(plot({ title: "Latency over time", x, y: latency, series: latencies, bands }));

  // A rate means little over slices that hold only a few operations each, so neighbours are pooled.
  const total = sumOf(activity.map((series) => sumOf(series.ended)));
  const pooled = [2, 3, 4, 6, 8].find((count) => (total * count) / slices >= 10 * activity.length) ?? 12;
  const rates = styled.map((series) => ({
    ...series,
    join: /** @type {const} */ ("line"),
    dash: OUTCOMES[series.outcome].dash,
    points: Array.from({ length: slices / pooled }, (_, index) => {
      const ended = sumOf(series.ended.slice(index * pooled, (index + 1) * pooled));
      return point((index + 0.5) * pooled * slice, (ended * 1e9) / (pooled * slice));
    }),
  }));
  container.append(plot({ title: "Throughput over time", x, y: { label: "operations a second", format: formatNumber }, series: rates, bands }));
}

/**
 * @param {number} x
 * @param {number} y
 * @returns {[number, number]}
 */
function point(x, y) {
  return [x, y];
}

/** @param {number[]} numbers */
function sumOf(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}
