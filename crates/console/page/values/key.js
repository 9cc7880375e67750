// One key: its name, deadline and size above its value.

import { call, checked, edit, run } from "../api.js";
import { show } from "../bytes.js";
import { ask, confirmed, field, numberField } from "../dialog.js";
import { button, failure, fill, h, iconButton, loading, notice } from "../dom.js";
import { counted, duration, size } from "../format.js";
import { hash, list, set, zset } from "./collections.js";
import { typeBadge } from "./display.js";
import { stream } from "./stream.js";
import { string } from "./string.js";

/**
 * @typedef {import("../api.js").Command} Command
 * @typedef {object} OpenKey
 * @property {string} key
 * @property {number} length
 * @property {(commands: Command[], ...expected: import("../api.js").Expectation[]) => Promise<void>} change
 *   Applies the commands if the key is still as expected, and shows it again.
 * @property {() => HTMLElement} adder A button that adds an element.
 *
 * @typedef {object} Type
 * @property {string} measure The command that gives the length.
 * @property {[string, string?]} unit What the length counts, and its plural if that is irregular.
 * @property {() => import("../dialog.js").Field[]} fields What a new element needs.
 * @property {(key: string, ...values: string[]) => Command} add
 * @property {(key: string, ...values: string[]) => import("../api.js").Expectation} [absent] That adding overwrites nothing.
 * @property {(open: OpenKey) => Promise<Node>} view
 */

/** @type {Record<string, Type>} */
export const TYPES = { string, hash, list, set, zset, stream };

/** @param {string} key @param {(key?: string) => void} moved Called once the key is renamed or deleted. */
export function keyPanel(key, moved) {
  const element = h("div", { class: "key" }, loading());

  function rename() {
    ask("Rename key", [field("Key", key)], async (name) => {
      if (name !== key && !(await call("RENAMENX", key, name)))
        throw new Error("A key of that name already exists.");
      moved(name);
    });
  }

  function remove() {
    confirmed("Delete this key?", show(key), "Delete", () =>
      call("UNLINK", key).then(() => moved()),
    );
  }

  /** @param {number} ttl */
  function expire(ttl) {
    ask(
      "Set time to live",
      [numberField("Seconds (empty for no limit)", ttl < 0 ? "" : String(Math.ceil(ttl / 1000)))],
      async (seconds) => {
        if (seconds && !(Number(seconds) > 0))
          throw new Error("The time to live must be a positive whole number.");
        await (seconds ? call("EXPIRE", key, seconds) : call("PERSIST", key));
        moved(key);
      },
    );
  }

  /** @param {string} name @param {Type} type @param {number} length */
  function contents(name, type, length) {
    /** Checking the type keeps an edit from bringing back an expired key without its deadline. @type {OpenKey["change"]} */
    const change = (commands, ...expected) =>
      edit(key, [[["TYPE", key], name], ...expected], commands).then(load);
    /** @param {string[]} values */
    const add = (...values) =>
      change([type.add(key, ...values)], ...(type.absent ? [type.absent(key, ...values)] : []));
    const adder = () =>
      button(`Add ${type.unit[0]}`, () => ask(`Add ${type.unit[0]}`, type.fields(), add), "writes");
    return type.view({ key, length, change, adder });
  }

  async function describe() {
    const [name, ttl, bytes] = await run(["TYPE", key], ["PTTL", key], ["MEMORY", "USAGE", key]);
    if (checked(name) === "none")
      return [
        notice(
          "key",
          "This key is gone",
          "It was deleted, has expired, or is in another database.",
        ),
      ];
    const type = Object.hasOwn(TYPES, name) && TYPES[name];
    const length = type ? await call(type.measure, key) : 0;
    const tools = [
      iconButton("refresh", "Refresh value", load),
      iconButton("clock", "Set time to live", () => expire(ttl), "writes"),
      iconButton("pencil", "Rename key", rename, "writes"),
      iconButton("trash", "Delete key", remove, "writes"),
    ];
    const facts = [
      type && counted(length, ...type.unit),
      bytes > 0 && `${size(bytes)} in memory`,
      ttl < 0 ? "No deadline" : `Expires in ${duration(ttl)}`,
    ];
    return [
      h(
        "header",
        { class: "heading" },
        h("h2", { class: "data" }, show(key.slice(0, 1000)) || "(empty)"),
        ...tools,
      ),
      h(
        "p",
        { class: "facts" },
        typeBadge(name),
        ...facts.map((fact) => fact && h("span", {}, fact)),
      ),
      type
        ? await contents(name, type, length)
        : notice("key", "This type has no viewer", "Read it in the Commands view."),
    ];
  }

  async function load() {
    fill(element, ...(await describe().catch((error) => [failure(error)])));
  }
  load();
  return element;
}
