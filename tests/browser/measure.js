// Prints the figures of docs/reports.md and docs/ci.md: node tests/browser/measure.js

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { BINARY, drawn, launch, ruckus, staleRead, writeHistory } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "ruckus-measure-"));
const browser = await launch();

/**
 * The least of three tries, in milliseconds.
 * @param {() => unknown} work
 */
async function best(work) {
  const times = [];
  for (let tries = 0; tries < 3; tries++) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return Math.round(Math.min(...times));
}

/**
 * The CPU milliseconds of a command, the least of three tries.
 * @param {string[]} words
 */
function cpu(...words) {
  const once = () => {
    const { stderr } = spawnSync("bash", ["-c", `TIMEFORMAT="%3U %3S"; time "$@" &> /dev/null`, "-", BINARY, ...words], { cwd: folder, encoding: "utf8" });
    return stderr.split(" ").reduce((sum, seconds) => sum + 1000 * Number(seconds), 0);
  };
  return Math.round(Math.min(once(), once(), once()));
}

/**
 * The median milliseconds from one frame to the next while the view moves in each. A 60 Hz screen allows no less than 17.
 * @param {import("playwright-core").Page} page
 */
function panning(page) {
  return page.evaluate(async () => {
    const times = [];
    for (let frame = 0; frame < 61; frame++) {
      const start = performance.now();
      document.querySelector("#drawing")?.dispatchEvent(new WheelEvent("wheel", { deltaX: frame % 20 < 10 ? 9 : -9 }));
      await new Promise(requestAnimationFrame);
      times.push(performance.now() - start);
    }
    return Math.round(times.sort((a, b) => a - b)[30]);
  });
}

/** @type {Record<string, object>} */
const pages = {};
for (const operations of [10_000, 100_000, 1_000_000]) {
  writeHistory(join(folder, "history.jsonl"), staleRead(operations));
  const check = cpu("check", "history.jsonl");
  const withReport = cpu("check", "history.jsonl", "--out", "page");
  const path = join(folder, "page/index.html");
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const opens = await best(() => page.goto(pathToFileURL(path).href).then(() => drawn(page)));
  await page.selectOption("#keys select", "");
  const near = await panning(page);
  await page.click("text=Whole run");
  const far = await panning(page);
  await page.close();
  const megabytes = Number((statSync(path).size / 1e6).toFixed(1));
  pages[`${operations} operations`] = { check, "check --out": withReport, megabytes, opens, "frame, witness": near, "frame, whole run": far };
}
console.table(pages);
await browser.close();

/** @type {Record<string, object>} */
const campaigns = {};
for (const runs of [320, 3200]) {
  const shards = [1, 2, 3, 4].map((shard) => `shard-${shard}`);
  shards.forEach((out, index) => ruckus(folder, 0, ["run", "maekawa", "--seed", "1", "--runs", `${runs}`, "--shard", `${index + 1}/4`, "--out", out]));
  ruckus(folder, 0, ["merge", ...shards, "--out", "merged"]);
  const merge = cpu("merge", ...shards, "--out", "merged");
  const compare = cpu("compare", "merged", "merged", "--out", "compared");
  campaigns[`${runs} runs`] = { merge, compare, kilobytes: Math.round(statSync(join(folder, "merged/report.json")).size / 1e3) };
}
console.table(campaigns);

/** @type {Record<string, object>} */
const noise = {};
for (const workload of ["maekawa", "ricart-agrawala"]) {
  const seeds = Array.from({ length: 15 }, (_, index) => `${index + 1}`);
  for (const seed of seeds) ruckus(folder, 0, ["run", workload, "--seed", seed, "--runs", "320", "--out", `seed-${seed}`]);
  const pairs = seeds.flatMap((old, index) => seeds.slice(index + 1).map((seed) => [`seed-${old}`, `seed-${seed}`]));
  /** @type {{metrics: {judgement: string}[]}[]} */
  const results = pairs.map((pair) => ruckus(folder, null, ["compare", ...pair, "--out", "compared"]));
  const having = (/** @type {string[]} */ words) => results.filter(({ metrics }) => metrics.some(({ judgement }) => words.includes(judgement))).length;
  noise[workload] = { pairs: pairs.length, "past a threshold": having(["noise", "better", "worse"]), "better or worse": having(["better", "worse"]) };
}
console.table(noise);
rmSync(folder, { recursive: true });
