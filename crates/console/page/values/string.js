// A string's value.

import { call } from "../api.js";
import { ask, field } from "../dialog.js";
import { button, h } from "../dom.js";
import { size } from "../format.js";
import { viewer } from "./display.js";

const SHOWN_BYTES = 256 * 1024;

/** @type {import("./key.js").Type} */
export const string = {
  measure: "STRLEN",
  unit: ["byte"],
  fields: () => [field("Value", "", 6)],
  add: (key, value) => ["SET", key, value],
  async view({ key, change }) {
    const bytes = await call("GETRANGE", key, 0, SHOWN_BYTES);
    const { tabs, body } = viewer(bytes.slice(0, SHOWN_BYTES));
    /** @param {string} value */
    const save = (value) => change([["SET", key, value, "KEEPTTL"]], [["GET", key], bytes]);
    const action =
      bytes.length > SHOWN_BYTES
        ? h(
            "span",
            { class: "muted" },
            `The first ${size(SHOWN_BYTES)}. This value is too long to edit here.`,
          )
        : button(
            "Edit value",
            () => ask("Edit value", [field("Value", bytes, 14)], save),
            "writes",
          );
    return h("div", {}, h("div", { class: "toolbar" }, tabs, action), body);
  },
};
