// A stream: its consumer groups with their pending entries, and its entries from the newest.

import { call, pairs } from "../api.js";
import { ask, confirmed, field } from "../dialog.js";
import { button, h, table } from "../dom.js";
import { duration, moment, whole } from "../format.js";
import { cell, PAGE, paged, tools } from "./collections.js";
import { preview } from "./display.js";

const PENDING_SHOWN = 20;

/** @param {import("./key.js").OpenKey} open @param {string} group */
async function pending({ key, change }, group) {
  const entries = /** @type {[string, string, number, number][]} */ (
    await call("XPENDING", key, group, "-", "+", PENDING_SHOWN)
  );
  const rows = entries.map(([id, consumer, idle, deliveries]) => {
    const acknowledge = () =>
      confirmed("Acknowledge this entry?", id, "Acknowledge", () =>
        change([["XACK", key, group, id]]),
      );
    return [
      preview(id),
      preview(consumer),
      duration(idle),
      whole(deliveries),
      button("Acknowledge", acknowledge, "quiet writes"),
    ];
  });
  const sheet = h(
    "div",
    { class: "sheet" },
    table(["Entry", "Consumer", "#Idle", "#Deliveries", "#"], rows),
  );
  return h("details", {}, h("summary", {}, "Oldest pending entries of ", preview(group)), sheet);
}

/** @param {import("./key.js").OpenKey} open */
async function groups(open) {
  const { key, change } = open;
  const found = /** @type {any[][]} */ (await call("XINFO", "GROUPS", key)).map((flat) =>
    Object.fromEntries(pairs(flat)),
  );
  const rows = found.map(({ name, consumers, pending: count, lag, "last-delivered-id": last }) => [
    preview(name),
    preview(last),
    whole(consumers),
    whole(count),
    typeof lag === "number" ? whole(lag) : "unknown",
    tools(name, () => change([["XGROUP", "DESTROY", key, name]])),
  ]);
  const create = () =>
    ask("Add group", [field("Group"), field("Deliver entries after", "$")], (name, id) =>
      change([["XGROUP", "CREATE", key, name, id]]),
    );
  return [
    h(
      "div",
      { class: "toolbar" },
      h("h3", {}, rows.length ? "Consumer groups" : "No consumer groups"),
      button("Add group", create, "writes"),
    ),
    rows.length > 0 &&
      h(
        "div",
        { class: "sheet" },
        table(["Group", "Last delivered", "#Consumers", "#Pending", "#Lag", "#"], rows),
      ),
    ...(await Promise.all(
      found.filter((group) => group.pending).map(({ name }) => pending(open, name)),
    )),
  ];
}

/** @type {import("./key.js").Type} */
export const stream = {
  measure: "XLEN",
  unit: ["entry", "entries"],
  fields: () => [field("Field"), field("Value", "", 4)],
  add: (key, name, value) => ["XADD", key, "*", name, value],
  async view(open) {
    const { key, change, adder } = open;
    const entries = await paged(["Entry", "Fields", "#"], adder(), async (cursor) => {
      const found = /** @type {[string, string[]][]} */ (
        await call("XREVRANGE", key, cursor === "0" ? "+" : cursor, "-", "COUNT", PAGE + 1)
      );
      const rows = found
        .slice(0, PAGE)
        .map(([id, flat]) => [
          h("span", { class: "data", title: moment(parseInt(id)) }, id),
          h(
            "dl",
            {},
            ...pairs(flat).map(([name, value]) =>
              h("div", {}, h("dt", {}, preview(name)), h("dd", {}, cell(value))),
            ),
          ),
          tools(id, () => change([["XDEL", key, id]])),
        ]);
      return { rows, next: found[PAGE]?.[0] };
    });
    return h("div", {}, ...(await groups(open)), entries);
  },
};
