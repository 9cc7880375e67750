// Hashes, lists, sets and sorted sets, a page at a time.

import { call, pairs, run } from "../api.js";
import { encode, literal, show } from "../bytes.js";
import { ask, confirmed, dialog, field, numberField } from "../dialog.js";
import { bar, button, failure, fill, form, h, iconButton, input, table } from "../dom.js";
import { whole } from "../format.js";
import { preview, viewer } from "./display.js";

export const PAGE = 100;
/** A page of a filtered hash or set ends after this many steps, even if it is empty. */
const MAX_SCAN_STEPS = 50;

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {import("./key.js").Type} Type */
/** @typedef {(cursor: string, pattern: string) => Promise<{rows: Child[][], next?: string}>} Source Starts at cursor "0". */

/** @param {string[]} headings @param {HTMLElement} adder @param {Source} source */
export async function paged(headings, adder, source, filtered = false) {
  const [body, filter] = [
    h("div", { class: "sheet" }),
    input("Filter, then press Enter", { type: "search" }),
  ];
  /** @param {string[]} trail The cursor of each page up to the one to show. */
  async function turn(trail) {
    try {
      const { rows, next } = await source(
        trail[trail.length - 1],
        filter.value ? `*${literal(encode(filter.value))}*` : "*",
      );
      const back = trail.length > 1 && button("Previous", () => turn(trail.slice(0, -1)));
      const on = next && button("Next", () => turn([...trail, next]));
      const nothing =
        !rows.length &&
        h("p", { class: "muted" }, next ? "Nothing on this page." : "Nothing here.");
      fill(
        body,
        table(headings, rows),
        nothing,
        (back || on) && h("footer", {}, `Page ${trail.length}`, back, on),
      );
    } catch (error) {
      fill(body, failure(error));
    }
  }
  await turn(["0"]);
  return h(
    "div",
    {},
    h(
      "div",
      { class: "toolbar" },
      filtered ? form("", () => turn(["0"]), filter) : h("span"),
      adder,
    ),
    body,
  );
}

/** A value's start, which opens the whole of it. @param {string} bytes */
export function cell(bytes) {
  function onclick() {
    const { tabs, body } = viewer(bytes.slice(0, 256 * 1024));
    dialog("Value", [tabs, body], "Copy", () =>
      navigator.clipboard.writeText(body.textContent ?? ""),
    );
  }
  return h("button", { class: "cell", title: "Show the whole value", onclick }, preview(bytes));
}

/** @param {string} subject @param {() => Promise<unknown>} remove @param {() => unknown} [change] */
export function tools(subject, remove, change) {
  const askFirst = () =>
    confirmed("Remove this element?", show(subject.slice(0, 300)), "Remove", remove);
  return h(
    "span",
    { class: "tools writes" },
    change && iconButton("pencil", "Edit", change),
    iconButton("trash", "Remove", askFirst),
  );
}

/** @param {string} command @param {string} key @param {string} cursor @param {string} pattern */
async function scan(command, key, cursor, pattern) {
  for (let step = 1; ; step += 1) {
    const [next, items] = await call(
      command,
      key,
      cursor,
      "MATCH",
      pattern,
      "COUNT",
      pattern === "*" ? PAGE : 2000,
    );
    if (items.length || next === "0" || step === MAX_SCAN_STEPS)
      return { items, next: next === "0" ? undefined : next };
    cursor = next;
  }
}

/** @param {number} start @param {number} length */
const after = (start, length) => (start + PAGE < length ? String(start + PAGE) : undefined);

/** @type {Type} */
export const hash = {
  measure: "HLEN",
  unit: ["field"],
  fields: () => [field("Field"), field("Value", "", 4)],
  add: (key, name, value) => ["HSET", key, name, value],
  absent: (key, name) => [["HEXISTS", key, name], 0],
  view({ key, change, adder }) {
    /** HSET clears a field's own deadline, so it is set again. @param {string} name @param {string} old @param {string} value */
    async function save(name, old, value) {
      const asking = ["HPEXPIRETIME", key, "FIELDS", 1, name];
      const [deadline] = await run(asking);
      if (deadline.error && !deadline.error.startsWith("ERR unknown command"))
        throw new Error(deadline.error);
      const restore = deadline[0] > 0 ? [["HPEXPIREAT", key, deadline[0], "FIELDS", 1, name]] : [];
      await change(
        [["HSET", key, name, value], ...restore],
        [["HGET", key, name], old],
        [asking, deadline],
      );
    }
    return paged(
      ["Field", "Value", "#"],
      adder(),
      async (cursor, pattern) => {
        const { items, next } = await scan("HSCAN", key, cursor, pattern);
        const rows = pairs(items).map(([name, old]) => {
          const editValue = () =>
            ask("Edit field", [field("Value", old, 8)], (value) => save(name, old, value));
          return [
            preview(name),
            cell(old),
            tools(name, () => change([["HDEL", key, name]]), editValue),
          ];
        });
        return { rows, next };
      },
      true,
    );
  },
};

/** @type {Type} */
export const list = {
  measure: "LLEN",
  unit: ["element"],
  fields: () => [field("Value", "", 4)],
  add: (key, value) => ["RPUSH", key, value],
  view: ({ key, length, change, adder }) =>
    paged(["#Index", "Value", "#"], adder(), async (cursor) => {
      const start = Number(cursor);
      const items = /** @type {string[]} */ (await call("LRANGE", key, start, start + PAGE - 1));
      const rows = items.map((old, offset) => {
        const index = start + offset;
        /** @param {string} value @param {import("../api.js").Command[]} then */
        const put = (value, ...then) =>
          change([["LSET", key, index, value], ...then], [["LINDEX", key, index], old]);
        // No command removes by index, so the element first becomes one that no other equals.
        const remove = (mark = crypto.randomUUID()) => put(mark, ["LREM", key, 1, mark]);
        return [
          whole(index),
          cell(old),
          tools(old, remove, () =>
            ask("Edit element", [field("Value", old, 8)], (value) => put(value)),
          ),
        ];
      });
      return { rows, next: after(start, length) };
    }),
};

/** @type {Type} */
export const set = {
  measure: "SCARD",
  unit: ["member"],
  fields: () => [field("Member")],
  add: (key, member) => ["SADD", key, member],
  view: ({ key, change, adder }) =>
    paged(
      ["Member", "#"],
      adder(),
      async (cursor, pattern) => {
        const { items, next } = await scan("SSCAN", key, cursor, pattern);
        const rows = /** @type {string[]} */ (items).map((old) => {
          /** Adding comes first: a set that is empty for a moment loses its deadline. @param {string} member */
          const replace = (member) =>
            change(
              member === old
                ? []
                : [
                    ["SADD", key, member],
                    ["SREM", key, old],
                  ],
              [["SISMEMBER", key, old], 1],
            );
          return [
            cell(old),
            tools(
              old,
              () => change([["SREM", key, old]]),
              () => ask("Edit member", [field("Member", old, 4)], replace),
            ),
          ];
        });
        return { rows, next };
      },
      true,
    ),
};

/** @type {Type} */
export const zset = {
  measure: "ZCARD",
  unit: ["member"],
  fields: () => [field("Member"), numberField("Score", "0")],
  add: (key, member, score) => ["ZADD", key, score, member],
  absent: (key, member) => [["ZSCORE", key, member], null],
  view: ({ key, length, change, adder }) =>
    paged(["#Rank", "Member", "", "#Score", "#"], adder(), async (cursor) => {
      const start = Number(cursor);
      const ranked = pairs(await call("ZREVRANGE", key, start, start + PAGE - 1, "WITHSCORES"));
      const rows = ranked.map(([member, old], offset) => {
        /** @param {string} score */
        const save = (score) =>
          change([["ZADD", key, score, member]], [["ZSCORE", key, member], old]);
        const actions = tools(
          member,
          () => change([["ZREM", key, member]]),
          () => ask("Edit score", [numberField("Score", old)], save),
        );
        return [
          whole(start + offset + 1),
          cell(member),
          old > 0 && bar(old / ranked[0][1]),
          old,
          actions,
        ];
      });
      return { rows, next: after(start, length) };
    }),
};
