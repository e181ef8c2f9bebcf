// Running ruckus, making histories for it, and opening its pages.

import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BINARY = resolve(ROOT, process.env.RUCKUS ?? resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "release/ruckus"));

/**
 * Runs ruckus with `--json`, requires an exit code unless it is null, and returns its first line.
 * @param {string} folder
 * @param {number | null} code
 * @param {string[]} words
 */
export function ruckus(folder, code, words) {
  const ran = spawnSync(BINARY, [...words, "--json"], { cwd: folder, argv0: "ruckus", encoding: "utf8", maxBuffer: 1 << 28 });
  if (code !== null && ran.status !== code) throw new Error(`ruckus ${words.join(" ")} exited with ${ran.status}, not ${code}: ${ran.error ?? ran.stderr}`);
  return JSON.parse(ran.stdout.split("\n")[0]);
}

export function launch() {
  const executablePath = execFileSync("which", [process.env.CHROMIUM ?? "chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu"] });
}

/**
 * Waits until the page has drawn what it was last asked to.
 * @param {import("playwright-core").Page} page
 */
export function drawn(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

/**
 * @param {string} path
 * @param {object[]} events
 */
export function writeHistory(path, events) {
  writeFileSync(path, events.map((event) => `${JSON.stringify(event)}\n`).join(""));
}

/**
 * Ten clients write and read five registers in rounds, under a partition. Four fifths of the way, key 3 has a stale read.
 * @param {number} operations A multiple of 100.
 */
export function staleRead(operations) {
  const rounds = operations / 10;
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const nemesis = { process: "nemesis", type: "info" };
  /** @type {({time: number} & Record<string, unknown>)[]} */
  const events = [{ ...nemesis, time: rounds * 5e6, f: "start", value: "n1 is cut off" }, { ...nemesis, time: rounds * 9e6, f: "stop" }];
  for (let round = 0; round < rounds; round++) {
    for (let process = 0; process < 10; process++) {
      const [key, reads] = [process % 5, process >= 5];
      const stale = round === rounds * 0.8 && process === 8;
      const start = Math.round((round + (reads ? 0.5 : 0) + random() * 0.1) * 1e7);
      const type = reads && !stale && random() < 0.05 ? (random() < 0.5 ? "fail" : "info") : "ok";
      const call = { process, f: reads ? "read" : "write", key, node: `n${process % 3}` };
      events.push({ ...call, time: start, type: "invoke", value: reads ? null : round });
      events.push({ ...call, time: start + Math.round((0.05 + 0.3 * random() ** 2) * 1e7), type, value: stale ? round - 1 : round });
    }
  }
  return events.sort((a, b) => a.time - b.time);
}
