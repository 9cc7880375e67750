// Live charts, from the differences between readings of INFO.

import { chart } from "../chart.js";
import { bar, card, fill, h, heading, table } from "../dom.js";
import { compact, duration, size, whole } from "../format.js";
import { fields, onBeat, server } from "../pulse.js";

/** @typedef {import("../pulse.js").Sample} Sample */

/** @param {string} name @returns {(now: Sample, before: Sample) => number} */
const rate = (name) => (now, before) => {
  const growth = Number(now.info[name]) - Number(before.info[name]);
  return growth < 0 ? NaN : (growth * 1000) / (now.time - before.time);
};
const [hits, misses] = [rate("keyspace_hits"), rate("keyspace_misses")];

/** @type {[string, (value: number) => string, (now: Sample, before: Sample) => number][]} */
const CHARTS = [
  ["Commands per second", compact, rate("total_commands_processed")],
  ["Latency of PING", duration, (now) => now.roundTripMs],
  [
    "Hit ratio",
    (value) => `${Number(value.toFixed(1))}%`,
    (...pair) => 100 * (hits(...pair) / (hits(...pair) + misses(...pair))),
  ],
  ["Memory", (value) => size(value * 2 ** 20), (now) => Number(now.info.used_memory) / 2 ** 20],
  ["Clients", compact, (now) => Number(now.info.connected_clients)],
  [
    "Sent per second",
    (value) => size(value * 2 ** 20),
    (...pair) => rate("total_net_output_bytes")(...pair) / 2 ** 20,
  ],
];

/** @param {Record<string, string>} info */
function totals(info) {
  const keys = Object.keys(info)
    .filter((name) => /^db\d+$/.test(name))
    .reduce((sum, name) => sum + Number(fields(info[name]).keys), 0);
  const facts = [
    ["Keys", info.uptime_in_seconds && whole(keys)],
    [
      "Uptime",
      info.uptime_in_seconds && duration(Math.max(Number(info.uptime_in_seconds), 1) * 1000),
    ],
    [
      "Memory limit",
      info.maxmemory && (Number(info.maxmemory) ? size(Number(info.maxmemory)) : "None"),
    ],
    ["Expired keys", info.expired_keys && whole(info.expired_keys)],
    ["Evicted keys", info.evicted_keys && whole(info.evicted_keys)],
    [
      "Unsaved changes",
      info.aof_enabled === "1"
        ? "Logged"
        : info.rdb_changes_since_last_save && whole(info.rdb_changes_since_last_save),
    ],
  ];
  return facts.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value || "–")));
}

/** @param {Record<string, string>} info */
function busiest(info) {
  const all = Object.keys(info)
    .filter((name) => name.startsWith("cmdstat_"))
    .map((name) => {
      const { calls, usec_per_call: mean } = fields(info[name]);
      return {
        name: name.slice("cmdstat_".length).replace("|", " ").toUpperCase(),
        calls: Number(calls),
        meanMs: Number(mean) / 1000,
      };
    });
  const top = all.toSorted((a, b) => b.calls - a.calls).slice(0, 8);
  const rows = top.map(({ name, calls, meanMs }) => [
    h("span", { class: "data" }, name),
    bar(calls / top[0].calls),
    whole(calls),
    duration(meanMs),
  ]);
  return table(["Command", "", "#Calls", "#Mean time"], rows);
}

/** @param {AbortSignal} signal */
export function metrics(signal) {
  const [summary, commands] = [h("dl", { class: "card totals" }), h("div")];
  const charts = CHARTS.map(([title, format, measure]) => ({ measure, ...chart(title, format) }));
  onBeat(() => {
    const { samples, info } = server;
    for (const { update, measure } of charts) {
      update(
        samples.map((now, index) => ({
          time: now.time,
          value: measure(now, samples[index - 1] ?? now),
        })),
      );
    }
    fill(summary, ...totals(info));
    fill(commands, busiest(info));
  }, signal);
  const grid = h("div", { class: "charts" }, ...charts.map(({ element }) => element));
  return h(
    "div",
    { class: "page" },
    heading("Metrics"),
    summary,
    grid,
    card("Most used commands", commands),
  );
}
