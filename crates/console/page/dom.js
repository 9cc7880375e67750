// Builds elements. Strings only ever become text nodes, so no key or value can be markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, unknown>} attributes Those named `on…` are listeners.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on"))
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== false && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/** @template {Element} T @param {T} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Record<string, unknown>} attributes @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, unknown>} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const ICONS = {
  key: "M11 13a4.5 4.5 0 1 0-6.4 6.4A4.5 4.5 0 0 0 11 13l9-9m-3 3 3 3m-6 0 2 2",
  folder: "M3 7a2 2 0 0 1 2-2h4l2 3h8a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  chart: "M3 13h4l3-8 4 14 3-6h4",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18m0 4v5l3 2",
  nodes: "M9 3h6v5H9zM3 16h6v5H3zm12 0h6v5h-6zM12 8v4m-6 4v-4h12v4",
  radio:
    "M12 11v2M8.5 8a6 6 0 0 0 0 8m7-8a6 6 0 0 1 0 8M5.5 5a10 10 0 0 0 0 14m13-14a10 10 0 0 1 0 14",
  prompt: "m5 7 5 5-5 5m8 1h7",
  refresh: "M19 9a7.5 7.5 0 1 0 .5 4M20 4v5h-5",
  pencil: "m4 20 1-5L16 4l4 4L9 19zm9-13 4 4",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5",
  alert: "M12 4 2.5 20h19zm0 6v5m0 2v.5",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: ICONS[name] }),
  );
}

/** @param {string} label @param {() => unknown} onclick @param {string} kind */
export function button(label, onclick, kind = "") {
  return h("button", { type: "button", class: kind, onclick }, label);
}

/** @param {Icon} name @param {string} label @param {() => unknown} onclick @param {string} kind */
export function iconButton(name, label, onclick, kind = "") {
  return h(
    "button",
    { type: "button", class: `quiet ${kind}`, title: label, "aria-label": label, onclick },
    icon(name),
  );
}

/** @param {string} label @param {[string, string][]} options Values and their names. @param {string} chosen @param {(value: string) => unknown} changed */
export function select(label, options, chosen, changed) {
  const items = options.map(([value, name]) =>
    h("option", { value, selected: value === chosen }, name),
  );
  const element = h("select", { "aria-label": label }, ...items);
  element.addEventListener("change", () => changed(element.value));
  return element;
}

/** @param {string} label @param {Record<string, unknown>} attributes */
export function input(label, attributes = {}) {
  return h("input", {
    "aria-label": label,
    placeholder: label,
    spellcheck: "false",
    autocomplete: "off",
    ...attributes,
  });
}

/** @param {string} kind @param {() => unknown} submitted @param {Child[]} children */
export function form(kind, submitted, ...children) {
  const element = h("form", { class: kind }, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submitted();
  });
  return element;
}

/** @param {string[]} headings One that starts with `#` heads a column of numbers. @param {Child[][]} rows */
export function table(headings, rows) {
  const kinds = headings.map((heading) => heading.startsWith("#") && "number");
  const head = headings.map((heading, column) =>
    h("th", { class: kinds[column] }, heading.replace("#", "")),
  );
  const body = rows.map((row) =>
    h("tr", {}, ...row.map((cell, column) => h("td", { class: kinds[column] }, cell))),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, ...head)), h("tbody", {}, ...body));
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), ...children);
}

/** @param {string} title @param {Child[]} tools */
export function heading(title, ...tools) {
  return h("header", { class: "heading" }, h("h1", {}, title), ...tools);
}

/** @param {Icon} name @param {string} title @param {string} advice */
export function notice(name, title, advice) {
  return h("div", { class: "notice" }, icon(name), h("strong", {}, title), h("p", {}, advice));
}

export function loading() {
  return h(
    "div",
    { class: "notice", role: "status" },
    h("span", { class: "spinner" }),
    h("p", {}, "Loading…"),
  );
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function failure(error) {
  return notice("alert", "This could not be loaded", messageOf(error));
}

/** @param {number} share From 0 to 1. */
export function bar(share) {
  return h("progress", { value: Number.isFinite(share) ? share : 0, "aria-hidden": "true" });
}
