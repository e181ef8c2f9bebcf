// Makes reports/sample/ and the README's picture of it again: node tests/browser/sample.js

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT, drawn, launch, ruckus } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "ruckus-sample-"));
const { failures } = ruckus(folder, 1, ["run", "maekawa", "--bug", "vote-not-persisted", "--seed", "1"]);
ruckus(ROOT, 1, ["replay", join(folder, failures[0].case), "--out", "reports/sample"]);
rmSync(folder, { recursive: true });

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5 });
await page.goto(pathToFileURL(join(ROOT, "reports/sample/index.html")).href);
await drawn(page);
await page.screenshot({ path: join(ROOT, "docs/report.png") });
await browser.close();
