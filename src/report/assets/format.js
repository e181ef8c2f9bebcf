// Numbers as people read them, and round numbers for axes.

/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

/** Each outcome's name, colour and mark, the same in every chart. */
export const OUTCOMES = /** @type {const} */ ({
  ok: { name: "ok", colour: "ok", mark: "dot", dash: "" },
  fail: { name: "failed", colour: "fail", mark: "cross", dash: "2 3" },
  info: { name: "timed out", colour: "info", mark: "triangle", dash: "7 3" },
});

/** @param {number} nanos */
function timeUnit(nanos) {
  return TIME_UNITS.find(([size]) => nanos >= size * 0.9995) ?? [1, "ns"];
}

/**
 * To three digits, or whole if it has more.
 * @param {number} value
 */
export function formatNumber(value) {
  return (Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3))).toLocaleString("en", { maximumFractionDigits: 6 });
}

/** @param {number} nanos */
export function formatDuration(nanos) {
  const [size, unit] = timeUnit(nanos);
  return nanos === 0 ? "0" : `${formatNumber(nanos / size)} ${unit}`;
}

/**
 * A moment, with the digits that it takes to tell it from one that is `step` away.
 * @param {number} nanos
 * @param {number} step
 */
export function formatMoment(nanos, step) {
  const [size, unit] = timeUnit(nanos);
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
  return nanos === 0 ? "0" : `${(nanos / size).toLocaleString("en", { maximumFractionDigits: digits })} ${unit}`;
}

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `size`.
 * @param {number} size
 */
export function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((factor) => factor * power >= size) ?? 10);
}

/**
 * The multiples of `step` from `low` to `high`.
 * @param {number} low
 * @param {number} high
 * @param {number} step
 */
export function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step + 0);
}

/**
 * The name of the colour for the nth of several categories.
 * @param {number} index
 */
export function categoryColour(index) {
  return `c${index % 8}`;
}

/**
 * @param {string} text
 * @param {number} limit
 */
export function shorten(text, limit) {
  return text.length > limit ? `${text.slice(0, Math.max(0, limit - 1))}…` : text;
}
