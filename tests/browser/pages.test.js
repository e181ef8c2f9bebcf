// Opens real reports, offline, and uses them as a reader would. Any console message fails a test.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Ajv2020 } from "ajv/dist/2020.js";
import { ROOT, drawn, launch, ruckus, staleRead, writeHistory } from "./support.js";

/** @import {BrowserContextOptions, Page} from "playwright-core" */

const ETCD = resolve(ROOT, "../shared/histories/etcd/etcd_000.log");
const folder = mkdtempSync(join(tmpdir(), "ruckus-pages-"));
const browser = await launch();
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * @param {string} path Of a page.
 * @param {(page: Page) => Promise<void>} use
 * @param {BrowserContextOptions} options
 */
async function visit(path, use, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, offline: true, ...options });
  /** @type {string[]} */
  const complaints = [];
  page.setDefaultTimeout(20_000);
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(String(error.stack)));
  page.on("request", (request) => request.isNavigationRequest() || complaints.push(`it asked for ${request.url()}`));
  try {
    await page.goto(pathToFileURL(resolve(folder, path)).href);
    await drawn(page);
    await use(page);
  } finally {
    await page.close();
    assert.deepEqual(complaints, []);
  }
}

/**
 * Checks a history of our own making, and returns its page.
 * @param {string} name
 * @param {number} code
 * @param {object[]} events
 * @returns {string}
 */
function checked(name, code, events) {
  writeHistory(join(folder, `${name}.jsonl`), events);
  return ruckus(folder, code, ["check", `${name}.jsonl`, "--out", name]).report;
}

/**
 * Runs a campaign with a fixed seed.
 * @param {string} out
 * @param {number} code
 * @param {string} words
 */
function campaign(out, code, words) {
  return ruckus(folder, code, ["run", ...words.split(" "), "--seed", "1", "--out", out]);
}

/**
 * The first and last moment in view: nanoseconds, or lines.
 * @param {Page} page
 */
async function range(page) {
  await drawn(page);
  const [, from, to] = /from (.*) to (.*)/.exec(await page.innerText("#range")) ?? [];
  const size = (/** @type {string} */ text) => ({ s: 1e9, ms: 1e6, µs: 1e3 })[text.split(" ")[1]] ?? 1;
  const [start, end] = [from, to].map((text) => Number(text.replace(/[^\d.]/g, "")) * size(text));
  return { start, end, width: end - start };
}

/**
 * Everything in view, as the page lists it.
 * @param {Page} page
 */
async function inView(page) {
  if ((await page.getAttribute("#listing", "open")) === null) await page.click("#listing summary");
  await page.waitForSelector("#listing table", { state: "attached" });
  await drawn(page);
  return page.locator("#listing tr").allInnerTexts();
}

/** @param {Page} page */
async function canvasBox(page) {
  return (await page.locator("#drawing").boundingBox()) ?? assert.fail("the timeline is not shown");
}

/**
 * Sweeps the mouse over the timeline until a tip matches.
 * @param {Page} page
 * @param {RegExp} pattern
 */
async function hoverUntil(page, pattern) {
  const box = await canvasBox(page);
  for (const share of [0.5, 0.3, 0.7, 0.2, 0.85, 0.4, 0.6]) {
    for (let y = 24; y < box.height; y += 9) {
      await page.mouse.move(box.x + box.width * share, box.y + y);
      if (!pattern.test((await page.textContent("#tip")) ?? "")) continue;
      await drawn(page);
      if (await page.isVisible("#tip")) return page.innerText("#tip");
    }
  }
  return assert.fail(`nothing on the timeline matches ${pattern}`);
}

/**
 * How many of the timeline's pixels have a colour of the style sheet.
 * @param {Page} page
 * @param {string} name
 */
function pixelsOf(page, name) {
  return page.evaluate((colour) => {
    const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("#drawing"));
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy?.drawImage(canvas, 0, 0);
    const bytes = copy?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    const wanted = parseInt(getComputedStyle(canvas).getPropertyValue(`--${colour}`).trim().slice(1), 16);
    let count = 0;
    for (let at = 0; at < bytes.length; at += 4) count += Number(((bytes[at] << 16) | (bytes[at + 1] << 8) | bytes[at + 2]) === wanted);
    return count;
  }, name);
}

/**
 * The first screen has all of these, and every operation of the witness is drawn in it.
 * @param {Page} page
 * @param {string[]} selectors
 */
async function assertFirstScreen(page, selectors) {
  for (const selector of [".badge.invalid", ".explanation", "#overview", ...selectors]) {
    const box = await page.locator(selector).first().boundingBox();
    assert.ok(box && box.y + box.height <= 800, `${selector} is not on the first screen`);
  }
  assert.ok((await canvasBox(page)).y < 500);
  assert.ok((await pixelsOf(page, "invalid")) > 100, "the witness is not marked");
  const [pinned, listed] = [await page.locator("#witness button").count(), await inView(page)];
  assert.equal(listed.filter((row) => row.includes("witness operation")).length, pinned);
  await page.evaluate(() => scrollTo(0, 0));
}

/**
 * Every link leads to a file, and every page that can be reached from here opens.
 * @param {Page} page
 */
async function followLinks(page) {
  const links = await page.$$eval("a", (anchors) => [...new Set(anchors.map((anchor) => anchor.href))]);
  for (const link of links) assert.ok(existsSync(fileURLToPath(link)), `${link} is missing`);
  for (const link of links.filter((href) => href.endsWith("index.html"))) await visit(fileURLToPath(link), followLinks);
}

test("the mouse zooms, pans and hovers", () =>
  visit(checked("mouse", 1, staleRead(2000)), async (page) => {
    await assertFirstScreen(page, ["#drawing"]);
    const opening = await range(page);
    assert.ok(opening.start < 1.6e9 && opening.end > 1.605e9 && opening.width < 5e7, JSON.stringify(opening));
    assert.match(await hoverUntil(page, /n1 is cut off/), /1 s to 1.8\d* s/);

    const box = await canvasBox(page);
    const [x, y] = [box.x + 700, box.y + 60];
    await page.mouse.move(x, y);
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -100);
    await page.keyboard.up("Control");
    await page.waitForTimeout(100);
    const zoomed = await range(page);
    assert.ok(zoomed.width < 0.8 * opening.width && zoomed.start > opening.start && zoomed.end < opening.end);
    await page.mouse.down();
    await page.mouse.move(x - 400, y, { steps: 4 });
    await page.mouse.up();
    const panned = await range(page);
    assert.ok(panned.start > zoomed.start + 0.3 * zoomed.width && Math.abs(panned.width / zoomed.width - 1) < 0.05);

    await page.click("#overview", { position: { x: 400, y: 15 } });
    assert.ok((await range(page)).end < 0.7e9);
    await page.click("text=Whole run");
    assert.ok((await range(page)).width > 1.99e9);
    await page.click("button:text('Witness')");
    assert.deepEqual(await range(page), opening);
    assert.match(await hoverUntil(page, /witness/), /key\s+3/);
  }));

test("the keyboard reaches every operation, and a key can be chosen", () =>
  visit(checked("keyboard", 1, staleRead(2000)), async (page) => {
    const press = async (/** @type {string} */ key) => {
      await page.keyboard.press(key);
      await drawn(page);
      return page.innerText("#tip");
    };
    for (let tabs = 0; tabs < 12 && !(await page.locator("#drawing:focus").count()); tabs++) await press("Tab");
    assert.match(await page.innerText("#tip"), /process 3: write 159.*operation 1/s);
    assert.match(await press("ArrowRight"), /process 3: write 160/);
    assert.match(await press("ArrowDown"), /process 8: read → 159/);
    const opening = await range(page);
    await press("+");
    const zoomed = await range(page);
    await press("Shift+ArrowLeft");
    assert.ok(zoomed.width < 0.6 * opening.width && (await range(page)).start < zoomed.start);
    await press("w");

    const keys = async () => [...new Set((await inView(page)).flatMap((row) => /key (\d)/.exec(row)?.[1] ?? []))].sort();
    assert.deepEqual(await keys(), ["3"]);
    await page.selectOption("#keys select", "1");
    assert.deepEqual(await keys(), ["1"]);
    await page.locator("#witness button").last().click();
    await drawn(page);
    assert.match(await page.innerText("#tip"), /process 8: read → 159/);
    await page.selectOption("#keys select", "");
    assert.deepEqual(await keys(), ["0", "1", "2", "3", "4"]);
  }));

test("latency is charted, with the operations that timed out", () =>
  visit(checked("latency", 1, staleRead(2000)), async (page) => {
    const titles = ["Latency over time", "Throughput over time", "read: histogram", "read: percentiles", "write: histogram", "write: percentiles"];
    assert.deepEqual(await page.locator("figcaption span").allInnerTexts(), titles);
    assert.deepEqual(await page.locator("#latency figure >> nth=0 >> .legend span").allInnerTexts(), ["ok", "failed", "timed out"]);
    assert.equal(await page.locator("#activity rect title").count(), 2);
    await page.locator("#latency figure > svg").last().hover();
    assert.match(await page.locator("#latency output").last().innerText(), /^ok: [\d.]+ [mµ]s at p[\d.]+$/);
  }));

test("dark pages are dark, and a phone needs no sideways scrolling", () =>
  visit(checked("dark", 1, staleRead(200)), async (page) => {
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(15, 18, 22)");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
    assert.ok((await pixelsOf(page, "invalid")) > 100);
    await page.emulateMedia({ colorScheme: "light" });
    await drawn(page);
    await drawn(page);
    assert.ok((await pixelsOf(page, "invalid")) > 100, "the timeline kept its dark colours");
  }, { colorScheme: "dark", viewport: { width: 400, height: 800 } }));

test("text from a history stays text", () => {
  const text = `</script><img src=x onerror="console.log(1)"><!--`;
  const event = { process: text, f: "read", key: text, node: text, error: text };
  const events = [
    { process: "nemesis", type: "info", f: "start", value: text, time: 1 },
    { ...event, type: "invoke", time: 2000 },
    { ...event, type: "ok", value: text, time: 9000 },
    { process: 1, f: "write", key: "__proto__", type: "invoke", value: 1, time: 9500 },
  ];
  return visit(checked("<img src=x> #1?", 1, events), async (page) => {
    assert.ok((await hoverUntil(page, /read/)).includes(text));
    assert.ok((await inView(page)).some((row) => row.includes(text)));
    assert.ok((await page.innerText("h1")).includes("<img src=x> #1?"));
    assert.equal(await page.locator("img").count(), 0);
  });
});

test("histories with next to nothing in them open", async () => {
  const write = { process: 0, f: "write", value: 1 };
  const histories = {
    instant: [{ ...write, type: "invoke", time: 5 }, { ...write, type: "ok", time: 5 }],
    quick: [0, 1].flatMap((time) => [{ ...write, type: "invoke", time }, { ...write, type: "ok", time }]),
    untimed: [{ ...write, type: "invoke" }, { ...write, type: "ok" }],
  };
  for (const [name, events] of Object.entries(histories)) {
    await visit(checked(name, 0, events), async (page) => {
      await page.focus("#drawing");
      for (const key of ["ArrowRight", "+", "+", "-", "0", "w"]) await page.keyboard.press(key);
      assert.equal((await inView(page)).length, events.length / 2);
    });
  }
});

test("100,000 operations are all there, in under 10 MB", () => {
  const path = checked("large", 1, staleRead(100_000));
  assert.ok(statSync(join(folder, path)).size < 10e6);
  return visit(path, async (page) => {
    await assertFirstScreen(page, ["#drawing"]);
    await page.selectOption("#keys select", "");
    await page.click("text=Whole run");
    await drawn(page);
    assert.match(await page.innerText("#listing p"), /^99,701 more/);
  });
});

test("a longer history says what it leaves out", () =>
  visit(checked("larger", 1, staleRead(150_000)), async (page) => {
    await assertFirstScreen(page, []);
    assert.match(await page.innerText(".notes"), /of 150,000 operations, those nearest the witness/);
    await page.click("text=Whole run");
    assert.ok((await range(page)).width > 149e9);
  }));

test("an etcd stale read is drawn by line", { skip: !existsSync(ETCD) && "the public histories are not here" }, () =>
  visit(ruckus(folder, 1, ["check", ETCD, "--out", "etcd"]).report, async (page) => {
    await assertFirstScreen(page, ["#drawing", "#witness"]);
    assert.match(await page.innerText("#range"), /^from line \d+ to line \d+$/);
  }));

test("several files have an index", () => {
  writeHistory(join(folder, "a b#.jsonl"), staleRead(100));
  ruckus(folder, 2, ["check", "a b#.jsonl", "missing.jsonl", "--out", "several"]);
  return visit("several/index.html", async (page) => {
    assert.deepEqual(await page.locator("h1 .badge").allInnerTexts(), ["1 error", "1 invalid"]);
    await page.click("text=a b#.jsonl");
    await page.waitForSelector("#drawing");
  });
});

test("a Maekawa deadlock is a click from its campaign, with its messages", () => {
  const { report, failures } = campaign("deadlock", 1, "maekawa --bug as-printed --faults none");
  return visit(report, async (page) => {
    await page.click("text=Open the timeline");
    await page.waitForSelector("#drawing");
    await drawn(page);
    assert.equal(await page.textContent(".command code"), failures[0].replay);
    await assertFirstScreen(page, [".command"]);
    assert.match(await page.innerText("#range"), /simulated time/);
    assert.ok((await inView(page)).some((row) => row.includes("never completed")));
    assert.match(await hoverUntil(page, /from n\d+ to n\d+/), /contents/);
  });
});

test("two holders are marked", () =>
  visit(campaign("holders", 1, "ricart-agrawala --bug ties-both-reply").failures[0].report, async (page) => {
    await assertFirstScreen(page, [".command"]);
    assert.equal(await page.innerText(".kind"), "exclusion");
    assert.ok((await inView(page)).filter((row) => /witness operation.*held/.test(row)).length >= 2);
    assert.ok((await pixelsOf(page, "hold-fill")) > 0);
  }));

test("a passing campaign has its counts, its charts and a run to look at", () => {
  const { report, faults, messages } = campaign("passing", 0, "maekawa --runs 160");
  return visit(report, async (page) => {
    assert.deepEqual((await page.locator("#faults th").allInnerTexts()).sort(), Object.keys(faults).sort());
    assert.deepEqual((await page.locator("#messages th").allInnerTexts()).sort(), Object.keys(messages).sort());
    assert.match(await page.innerText("#latency"), /acquire: histogram.*ok, without faults\s+ok, with faults/s);
    await followLinks(page);
    await page.click("#sample");
    await page.waitForSelector(".badge.valid + *");
  });
});

test("a comparison overlays both sides, and its links and a merge's lead somewhere", async () => {
  const options = "--runs 32 --keep-going";
  campaign("old", 0, `maekawa ${options}`);
  for (const shard of [1, 2]) campaign(`shard-${shard}`, 1, `maekawa --bug as-printed ${options} --shard ${shard}/2`);
  ruckus(folder, 1, ["merge", "shard-1", "shard-2", "--out", "new #1"]);
  await visit(ruckus(folder, 1, ["compare", "old", "new #1"]).report, async (page) => {
    assert.ok((await page.locator(".badge.new").count()) > 0);
    assert.match(await page.innerText("#latency"), /old, ok.*new, ok/s);
    await followLinks(page);
  });
});

test("the costs of locks are charted by size and by load", () =>
  visit(ruckus(folder, 0, ["costs", "maekawa", "raymond", "--nodes", "3,7", "--seed", "1"]).report, async (page) => {
    assert.equal(await page.locator("#compared figure").count(), 6);
    assert.match(await page.innerText("#formulas"), /maekawa.*formula.*raymond.*formula/s);
    await page.selectOption("#slice", "7 nodes, by load");
    assert.match(await page.innerText("#compared"), /idle.*busy.*saturated/s);
  }));

test("the committed sample opens", () => visit(join(ROOT, "reports/sample/index.html"), followLinks));

test("every report fits the schema", () => {
  const read = (/** @type {string} */ path) => JSON.parse(readFileSync(path, "utf8"));
  const fits = new Ajv2020({ validateFormats: false }).compile(read(join(ROOT, "docs/report.schema.json")));
  const formats = new Set();
  for (const root of [folder, join(ROOT, "reports/sample")]) {
    for (const path of readdirSync(root, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith("report.json"))) {
      const report = read(join(root, path));
      formats.add(report.format);
      assert.ok(fits(report), `${path}: ${JSON.stringify(fits.errors)}`);
      assert.ok(!fits(Object.assign({}, report, { version: 2 })));
    }
  }
  assert.equal(formats.size, 5);
});
