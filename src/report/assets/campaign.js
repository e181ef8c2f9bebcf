// A campaign's page.

import { find, openPage } from "./dom.js";
import { OUTCOMES } from "./format.js";
import { drawLatency } from "./latency.js";

const campaignLatency = /** @type {import("./report.js").Latency[]} */ (openPage());
drawLatency(
  find("#latency", HTMLElement),
  campaignLatency.map((row) => {
    const { name, colour, dash } = OUTCOMES[row.outcome];
    if (row.faults) return { ...row, label: `${name}, with faults`, colour, dash, group: "faults" };
    return { ...row, label: `${name}, without faults`, colour: { ok: "hold", fail: "c7", info: "c3" }[row.outcome], dash: "4 2" };
  }),
);
