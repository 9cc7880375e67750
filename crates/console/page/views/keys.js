// Keys as folders on the left, and the chosen key on the right.

import { edit } from "../api.js";
import { show } from "../bytes.js";
import { dialog, field, numberField } from "../dialog.js";
import {
  bar,
  button,
  failure,
  fill,
  h,
  heading,
  icon,
  iconButton,
  input,
  loading,
  notice,
  select,
} from "../dom.js";
import { compact, counted, duration, size, whole } from "../format.js";
import { onBeat, server } from "../pulse.js";
import { typeBadge } from "../values/display.js";
import { keyPanel, TYPES } from "../values/key.js";
import { Listing } from "./listing.js";

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** It outlasts a visit to another view. @type {{prefix: string, search: string, type: string, key?: string}} */
const state = { prefix: "", search: "", type: "" };

/** @param {import("./listing.js").Row} row @param {number} progress */
function cells({ name, text, folder, count, types, soonestMs, bytes, weighed }, progress) {
  const expected = folder && count > 1 && progress > 0 ? count / progress : count;
  const label = h(
    "span",
    { class: "label" },
    show(name.slice(state.prefix.length, state.prefix.length + 300)) || "(empty)",
  );
  const tally =
    folder &&
    h("small", {}, expected === count ? whole(count) : `~${compact(Math.round(expected))}`);
  return [
    h("span", { class: "name", title: text }, icon(folder ? "folder" : "key"), label, tally),
    h("span", {}, types.size > 0 && typeBadge(types.size > 1 ? "mixed" : [...types][0])),
    h("span", { class: "number" }, soonestMs < Infinity ? duration(soonestMs) : "–"),
    h(
      "span",
      { class: "number" },
      weighed ? `${expected > weighed ? "~" : ""}${size((bytes / weighed) * expected)}` : "–",
    ),
  ];
}

/** @param {(key: string) => void} created */
function newKey(created) {
  const [name, life, body] = [
    field("Key", state.prefix),
    numberField("Seconds to live (empty for no limit)"),
    h("div"),
  ];
  let [type, fields] = ["", /** @type {import("../dialog.js").Field[]} */ ([])];
  /** @param {string} chosen */
  function choose(chosen) {
    [type, fields] = [chosen, TYPES[chosen].fields()];
    fill(body, ...fields.map(({ element }) => element));
  }
  choose("string");
  const chooser = h(
    "div",
    { class: "field" },
    h("span", {}, "Type"),
    select(
      "Type",
      Object.keys(TYPES).map((kind) => [kind, kind]),
      type,
      choose,
    ),
  );
  dialog("New key", [name.element, chooser, body, life.element], "Create", async () => {
    const [key, seconds] = [name.read(), life.read()];
    if (!/^([1-9]\d{0,11})?$/.test(seconds))
      throw new Error("The time to live must be a positive whole number.");
    const creation = TYPES[type].add(key, ...fields.map(({ read }) => read()));
    await edit(
      key,
      [[["EXISTS", key], 0]],
      seconds ? [creation, ["EXPIRE", key, seconds]] : [creation],
    ).catch((error) => {
      throw error.status === 409 ? new Error("A key of that name already exists.") : error;
    });
    created(key);
  });
}

/** @param {HTMLElement} list @param {KeyboardEvent} event @param {() => void} goUp */
function steer(list, event, goUp) {
  const row = document.activeElement;
  const next = {
    ArrowDown: row?.nextElementSibling,
    ArrowUp: row?.previousElementSibling,
    Home: list.firstElementChild,
    End: list.lastElementChild,
  }[event.key];
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.focus();
  }
  if (event.key === "ArrowLeft" || event.key === "Backspace") goUp();
}

/** @param {AbortSignal} signal */
export function keys(signal) {
  const [crumbs, list, footer, panel] = [
    h("nav", { class: "crumbs", "aria-label": "Folder" }),
    h("div", { class: "rows" }),
    h("footer"),
    h("section", { class: "panel" }),
  ];
  const search = input("Search this folder", { type: "search", value: state.search });
  /** Rows keep their elements while a scan goes on, so that focus and clicks are not lost. @type {Map<string, HTMLElement>} */
  const elements = new Map();
  let [scanning, typing, cutOff, takeFocus] = [new AbortController(), 0, false, false];

  /** @param {string} prefix */
  function enterFolder(prefix) {
    takeFocus = true;
    state.prefix = prefix;
    state.search = search.value = "";
    relist();
  }

  /** @param {string} [key] */
  function choose(key) {
    state.key = key;
    elements.forEach((element, id) =>
      element.setAttribute("aria-current", String(key !== undefined && id === `key ${key}`)),
    );
    fill(
      panel,
      key === undefined
        ? notice("key", "No key is chosen", "Choose a key to see and edit its value.")
        : keyPanel(key, moved),
    );
  }

  /** @param {string} [key] */
  function moved(key) {
    choose(key);
    relist();
  }

  /** @param {Listing} listing */
  function draw(listing) {
    const rows = [...listing.rows].toSorted(
      ([, a], [, b]) => Number(b.folder) - Number(a.folder) || byName(a.text, b.text),
    );
    if (rows.length && !elements.size) fill(list);
    rows.forEach(([id, row], index) => {
      const onclick = () => (row.folder ? enterFolder(row.name) : choose(row.name));
      const element =
        elements.get(id) ??
        h("button", {
          class: "row",
          tabindex: -1,
          "aria-current": String(!row.folder && row.name === state.key),
          onclick,
        });
      if (row.folder || !elements.has(id)) fill(element, ...cells(row, listing.progress));
      if (!elements.has(id)) list.insertBefore(element, list.children[index] ?? null);
      elements.set(id, element);
      element.tabIndex = index ? -1 : 0;
      if (takeFocus) element.focus();
      takeFocus = false;
    });
  }

  /** @param {Listing} listing */
  async function scan(listing) {
    const stop = AbortSignal.any([signal, scanning.signal]);
    const scanned = () =>
      `Scanned ${Math.floor(listing.progress * 100) || "<1"}% of ${counted(listing.total, "key")}`;
    fill(footer, "Scanning…");
    try {
      await listing.advance(stop, () => {
        draw(listing);
        fill(footer, scanned(), bar(listing.progress));
      });
      const found = [...listing.rows.values()].reduce((sum, { count }) => sum + count, 0);
      if (listing.done) fill(footer, counted(found, "key"));
      else
        fill(
          footer,
          scanned(),
          button("Scan more", () => scan(listing)),
        );
      if (found) return;
      fill(
        list,
        listing.total
          ? notice(
              "folder",
              listing.done ? "Nothing matches" : "Nothing found so far",
              "Try another search, type or folder.",
            )
          : notice(
              "folder",
              "This database is empty",
              "Keys appear here in folders, split at each colon.",
            ),
      );
    } catch (error) {
      if (stop.aborted) return;
      elements.clear();
      fill(list, failure(error));
      fill(footer, button("Try again", relist));
    }
  }

  function relist() {
    scanning.abort();
    scanning = new AbortController();
    elements.clear();
    fill(list, loading());
    const parts = state.prefix.match(/[^:]*:/g) ?? [];
    const trail = parts.map((part, depth) =>
      button(show(part), () => enterFolder(parts.slice(0, depth + 1).join("")), "quiet"),
    );
    fill(
      crumbs,
      button("All keys", () => enterFolder(""), "quiet"),
      ...trail,
    );
    scan(new Listing(state.prefix, state.search, state.type));
  }

  search.addEventListener("input", () => {
    clearTimeout(typing);
    state.search = search.value;
    typing = setTimeout(relist, 200);
  });
  list.addEventListener("keydown", (event) =>
    steer(list, event, () => enterFolder(state.prefix.replace(/[^:]*:$/, ""))),
  );
  onBeat(() => {
    if (cutOff && !server.trouble) moved(state.key);
    cutOff = Boolean(server.trouble);
  }, signal);
  moved(state.key);

  const types = select(
    "Filter by type",
    ["", ...Object.keys(TYPES)].map((type) => [type, type || "All types"]),
    state.type,
    (type) => {
      state.type = type;
      relist();
    },
  );
  const columns = h(
    "div",
    { class: "row columns" },
    h("span", {}, "Name"),
    h("span", {}, "Type"),
    h("span", { class: "number" }, "Time left"),
    h("span", { class: "number" }, "Memory"),
  );
  const top = heading(
    "Keys",
    iconButton("refresh", "Refresh keys", relist),
    button("New key", () => newKey(moved), "primary writes"),
  );
  return h(
    "div",
    { class: "split" },
    h(
      "section",
      { class: "browser" },
      top,
      h("div", { class: "toolbar" }, search, types),
      crumbs,
      columns,
      list,
      footer,
    ),
    panel,
  );
}
