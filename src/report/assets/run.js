// A run's page.

import { drawActivity } from "./activity.js";
import { connectControls } from "./controls.js";
import { find, html, openPage } from "./dom.js";
import { OUTCOMES } from "./format.js";
import { drawLatency } from "./latency.js";
import { Timeline } from "./timeline.js";

const run = /** @type {import("./report.js").RunReport} */ (openPage());
const runTimeline = new Timeline(run);
connectControls(runTimeline);
for (const [kind, colour] of [...runTimeline.scene.kinds].slice(0, 16)) {
  find("#kinds", HTMLElement).append(html("span", { style: `color: var(--${colour})` }, [kind]));
}
if (run.latency.length > 0) {
  if (runTimeline.scene.timed) drawActivity(find("#activity", HTMLElement), run);
  const curves = run.latency.map((row) => ({ ...row, ...OUTCOMES[row.outcome], mark: undefined, label: OUTCOMES[row.outcome].name }));
  drawLatency(find("#latency", HTMLElement), curves);
}
