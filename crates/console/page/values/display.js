// Shows bytes as JSON, text or a hex dump.

import { decode, hexDump, isText, show } from "../bytes.js";
import { fill, h } from "../dom.js";
import { size } from "../format.js";

const PREVIEW_BYTES = 240;
const MAX_INDENT = 40;

/** @param {string} type */
export function typeBadge(type) {
  return h("span", { class: "badge", "data-type": type }, type);
}

/** The start of a value, for a table. @param {string} bytes */
export function preview(bytes) {
  const cut = bytes.length > PREVIEW_BYTES;
  const start = cut ? bytes.slice(0, PREVIEW_BYTES).replace(/[\xc0-\xff][\x80-\xbf]*$/, "") : bytes;
  return h(
    "span",
    { class: "data" },
    show(start),
    cut && h("small", {}, `… ${size(bytes.length)}`),
  );
}

/** @param {string} bytes */
function isJson(bytes) {
  try {
    return typeof JSON.parse(decode(bytes)) === "object";
  } catch {
    return false;
  }
}

/** Indents the tokens as they are, since parsing would round long numbers. @param {string} bytes */
function json(bytes) {
  const output = new DocumentFragment();
  let depth = 0;
  const line = (change = 0) => `\n${"  ".repeat(Math.min((depth += change), MAX_INDENT))}`;
  for (const [token, string, colon] of bytes.matchAll(
    /("(?:[^"\\]|\\.)*")(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],]+/g,
  )) {
    if (token === "{" || token === "[") output.append(token + line(1));
    else if (token === "}" || token === "]") output.append(line(-1) + token);
    else if (token === ",") output.append(token + line());
    else if (colon) output.append(h("span", { class: "json-name" }, show(string)), ": ");
    else output.append(h("span", { class: string ? "json-string" : "json-literal" }, show(token)));
  }
  return output;
}

/** A value in the form that suits it, with tabs for the others. @param {string} bytes */
export function viewer(bytes) {
  /** @type {Record<string, () => Node | string>} */
  const forms = {
    ...(isJson(bytes) && { JSON: () => json(bytes) }),
    Text: () => show(bytes, "\n\t"),
    Hex: () => hexDump(bytes),
  };
  const body = h("pre", { class: "value", tabindex: 0 });
  const tabs = Object.keys(forms).map((name) =>
    h("button", { type: "button", onclick: () => choose(name) }, name),
  );
  /** @param {string} name */
  function choose(name) {
    tabs.forEach((tab) => tab.setAttribute("aria-pressed", String(tab.textContent === name)));
    body.classList.toggle("hex", name === "Hex");
    fill(body, bytes ? forms[name]() : h("span", { class: "muted" }, "(empty)"));
  }
  choose(
    isText(bytes.slice(0, -4).replace(/[\xc0-\xff][\x80-\xbf]*$/, "") || bytes, "\r\n\t")
      ? Object.keys(forms)[0]
      : "Hex",
  );
  return { tabs: h("div", { class: "tabs" }, ...tabs), body };
}
