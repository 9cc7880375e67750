// Dialogs that edit or confirm. One stays open, with the error, until its action succeeds.

import { encode, decode, escapeBytes, isText, unescapeBytes } from "./bytes.js";
import { button, form, h, messageOf } from "./dom.js";

/** @typedef {{element: HTMLElement, read: () => string}} Field */

/** A box for bytes. What is not plain text is edited with escapes, so that no byte is lost. @param {string} label @returns {Field} */
export function field(label, bytes = "", rows = 1) {
  const escaped = h("input", { type: "checkbox", checked: !isText(bytes, rows > 1 ? "\n\t" : "") });
  const box = h(rows > 1 ? "textarea" : "input", {
    rows,
    "aria-label": label,
    spellcheck: "false",
    autocomplete: "off",
  });
  box.value = escaped.checked ? escapeBytes(bytes) : decode(bytes);
  escaped.addEventListener("click", (event) => {
    try {
      const current = escaped.checked ? encode(box.value) : unescapeBytes(box.value);
      if (!escaped.checked && !isText(current, rows > 1 ? "\n\t" : ""))
        throw new Error("These bytes are not plain text.");
      box.value = escaped.checked ? escapeBytes(current) : decode(current);
    } catch (error) {
      event.preventDefault();
      escaped.title = messageOf(error);
    }
  });
  const element = h(
    "div",
    { class: "field" },
    h("span", {}, label),
    box,
    h("label", {}, escaped, "\\xHH escapes"),
  );
  return { element, read: () => (escaped.checked ? unescapeBytes(box.value) : encode(box.value)) };
}

/** @param {string} label @returns {Field} */
export function numberField(label, value = "") {
  const box = h("input", { "aria-label": label, value, inputmode: "decimal", autocomplete: "off" });
  return {
    element: h("div", { class: "field" }, h("span", {}, label), box),
    read: () => encode(box.value.trim()),
  };
}

/** @param {string} title @param {import("./dom.js").Child[]} body @param {string} verb @param {() => Promise<unknown>} action @returns {Promise<boolean>} */
export function dialog(title, body, verb, action, danger = false) {
  const problem = h("p", { class: "error", role: "alert" });
  const accept = h("button", { class: danger ? "danger" : "primary" }, verb);
  const cancel = button("Cancel", () => element.close());
  cancel.autofocus = danger;
  async function submit() {
    accept.disabled = true;
    try {
      await action();
      element.close("done");
    } catch (error) {
      problem.textContent = messageOf(error);
      accept.disabled = false;
    }
  }
  const contents = form(
    "",
    submit,
    h("h2", {}, title),
    ...body,
    problem,
    h("footer", {}, cancel, accept),
  );
  const element = h("dialog", { "aria-label": title }, contents);
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "done");
    });
  });
}

/** @param {string} title @param {Field[]} fields @param {(...values: string[]) => Promise<unknown>} save */
export function ask(title, fields, save) {
  const body = fields.map(({ element }) => element);
  return dialog(title, body, "Save", () => save(...fields.map(({ read }) => read())));
}

/** @param {string} question @param {string} subject @param {string} verb @param {() => Promise<unknown>} action */
export function confirmed(question, subject, verb, action) {
  return dialog(
    question,
    [h("pre", {}, subject), h("p", { class: "muted" }, "This cannot be undone.")],
    verb,
    action,
    true,
  );
}
