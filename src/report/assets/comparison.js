// A comparison's page: both campaigns on the same charts.

import { find, openPage } from "./dom.js";
import { OUTCOMES } from "./format.js";
import { drawLatency } from "./latency.js";

const comparison = /** @type {import("./report.js").Comparison} */ (openPage());
const SIDES = /** @type {const} */ ([
  { side: "old", dash: "4 3", colours: { ok: "muted", fail: "c7", info: "c5" } },
  { side: "new", dash: "", colours: { ok: "ok", fail: "c3", info: "c1" } },
]);
drawLatency(
  find("#latency", HTMLElement),
  SIDES.flatMap(({ side, dash, colours }) =>
    comparison[side].latency.map((row) => ({ ...row, label: `${side}, ${OUTCOMES[row.outcome].name}`, colour: colours[row.outcome], dash, group: side })),
  ),
);
