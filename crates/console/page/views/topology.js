// Replication, and a cluster's slots and nodes.

import { card, fill, h, heading, notice, svg, table } from "../dom.js";
import { size, whole } from "../format.js";
import { fields, onBeat, server } from "../pulse.js";

const SLOTS = 16384;
const COLOURS = 6;

/** @param {boolean} good @param {string} text */
const state = (good, text) => h("span", { class: `state ${good ? "good" : "bad"}` }, text);

/** @param {[number, number][]} ranges */
const slotCount = (ranges) => ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);

/** @param {import("../pulse.js").ClusterNode[]} nodes */
function cluster(nodes) {
  const primaries = nodes
    .filter(({ primary }) => !primary)
    .toSorted((a, b) => (a.slots[0]?.[0] ?? SLOTS) - (b.slots[0]?.[0] ?? SLOTS));
  const blocks = primaries.flatMap(({ slots, address }, shard) =>
    slots.map(([first, last]) => {
      const box = {
        class: `shard-${shard % COLOURS}`,
        x: first,
        width: last - first + 1,
        height: 1,
      };
      return svg("rect", box, svg("title", {}, `${first}–${last} on ${address}`));
    }),
  );
  const rows = primaries.flatMap((head, shard) =>
    [head, ...nodes.filter(({ primary }) => primary === head.id)].map(
      ({ id, address, flags, primary, connected, slots }) => {
        const healthy = connected && !flags.some((flag) => flag.startsWith("fail"));
        const ranges =
          slots
            .slice(0, 4)
            .map((range) => [...new Set(range)].join("–"))
            .join(", ") + (slots.length > 4 ? ", …" : "");
        const name = h("span", { class: `data swatch shard-${shard % COLOURS}` }, address);
        return [
          name,
          primary ? "Replica" : "Primary",
          state(healthy, healthy ? "Up" : "Unreachable"),
          h("span", { class: "data", title: id }, id.slice(0, 8)),
          ranges,
          !primary && whole(slotCount(slots)),
        ];
      },
    ),
  );
  const map = svg(
    "svg",
    {
      class: "slots",
      viewBox: `0 0 ${SLOTS} 1`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    },
    ...blocks,
  );
  const assigned = slotCount(primaries.flatMap(({ slots }) => slots));
  const scale = h(
    "div",
    { class: "times" },
    h("span", {}, "0"),
    h("span", {}, `${whole(assigned)} of ${whole(SLOTS)} slots assigned`),
    h("span", {}, String(SLOTS - 1)),
  );
  return [
    card("Slot map", map, scale),
    card("Nodes", table(["Address", "Role", "State", "ID", "Ranges", "#Slots"], rows)),
  ];
}

/** @param {Record<string, string>} info */
function replication(info) {
  const replicas = Object.keys(info)
    .filter((name) => /^slave\d+$/.test(name))
    .map((name) => {
      const { ip, port, state: word, offset, lag } = fields(info[name]);
      const behind = size(Math.max(Number(info.master_repl_offset) - Number(offset), 0));
      return [
        h("span", { class: "data" }, `${ip}:${port}`),
        state(word === "online", word),
        whole(offset),
        behind,
        `${lag} s ago`,
      ];
    });
  const linked = info.master_link_status === "up";
  const source = [
    h("span", { class: "data" }, `${info.master_host}:${info.master_port}`),
    state(linked, linked ? "Linked" : "Link down"),
    whole(info.slave_repl_offset ?? 0),
  ];
  return [
    info.role === "slave" &&
      card("This server is a replica", table(["Primary", "State", "#Offset"], [source])),
    replicas.length > 0 &&
      card(
        "Replicas of this server",
        table(["Address", "State", "#Offset", "#Behind", "#Last heard"], replicas),
      ),
  ];
}

/** @param {AbortSignal} signal */
export function topology(signal) {
  const page = h("div", { class: "page" });
  onBeat(() => {
    const cards = [
      ...(server.nodes.length ? cluster(server.nodes) : []),
      ...replication(server.info),
    ].filter(Boolean);
    const alone =
      !cards.length &&
      notice(
        "nodes",
        "This server stands alone",
        "Replicas, and the slot map of a cluster, appear here.",
      );
    fill(page, heading("Topology"), ...cards, alone);
  }, signal);
  return page;
}
