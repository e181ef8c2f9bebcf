// The parts of report.json that the scripts read. docs/report.schema.json describes all of it.

export type Outcome = "ok" | "fail" | "info";

export interface Latency {
  f: string;
  outcome: Outcome;
  faults: boolean;
  nanos: { count: number; max: number; buckets: [number, number][] };
}

export interface Activity {
  f: string;
  outcome: Outcome;
  ended: number[];
  latency: ([number, number] | null)[];
}

export interface FaultSpan {
  kind: string;
  label: string;
  hosts: number[];
  start: number;
  end: number;
}

export interface Message {
  from: number;
  to: number;
  kind: string;
  body: string | null;
  bytes: number;
  sent: number;
  received: number | null;
  held: boolean;
}

export interface LogLine {
  host: number;
  time: number;
  level: string;
  text: string;
}

type Column = "line" | "lane" | "outcome" | "start" | "length" | "process" | "f" | "key" | "input" | "output" | "node" | "error";

export interface Timeline {
  axis: "simulated" | "recorded" | "lines" | "events";
  end: number;
  texts: string[];
  operations: Record<Column, number[]> & { held: (number | null)[] };
  witness: number[];
  overlaps: [number, number][];
  gaps: [number, number][];
  trace: { hosts: string[]; faults: FaultSpan[]; messages: Message[]; logs: LogLine[]; healed: number };
}

export interface RunReport {
  verdict: "valid" | "invalid" | "unknown";
  latency: Latency[];
  activity: Activity[];
  timeline: Timeline;
}

export interface Comparison {
  old: { latency: Latency[] };
  new: { latency: Latency[] };
}

export interface Cost {
  workload: string;
  nodes: number;
  load: string;
  messages_per_entry: number;
  formula: [number, number] | null;
  handover: number | null;
  wait: { p50: number; p99: number };
  entries_per_second: number;
  fairness: number;
}

export interface Costs {
  workloads: { name: string }[];
  rows: Cost[];
}
