// A command box, with completion and help from the server's COMMAND DOCS.

import { place, post } from "../api.js";
import { confirmed } from "../dialog.js";
import { button, fill, form, h, heading, input, messageOf, notice } from "../dom.js";

const KEPT_EXCHANGES = 100;
const SUGGESTIONS = 7;

/** @typedef {{name: string, summary: string, syntax: string}} Entry */

/** These outlast a visit to another view, and are never stored. @type {string[]} */
const past = [];
/** @type {HTMLElement[]} */
let exchanges = [];

/** The reply, or nothing if the user backed out. @param {string} line @returns {Promise<{text: string, failed: boolean} | null>} */
async function execute(line) {
  let reply = await post("line", { place, line, confirmed: false });
  if (!reply) {
    await confirmed("Run this command?", line, "Run", async () => {
      reply = await post("line", { place, line, confirmed: true });
    });
  }
  return reply;
}

export function commands() {
  const [output, help] = [
    h("div", { class: "feed transcript", role: "log" }),
    h("div", { class: "help" }),
  ];
  const box = input("Command", {
    class: "wide",
    placeholder: "Type a command. Tab completes, and ↑ recalls.",
  });
  /** @type {Entry[]} */
  let catalog = [];
  let recalled = past.length;

  function candidates() {
    const typed = box.value.trimStart().toUpperCase();
    const words = typed.split(" ").length;
    return catalog
      .filter(({ name }) => typed && name.startsWith(typed) && name.split(" ").length === words)
      .slice(0, SUGGESTIONS);
  }

  /** @param {string} line */
  function type(line) {
    box.value = line;
    box.focus();
    suggest();
  }

  function suggest() {
    const current = catalog.findLast(({ name }) =>
      box.value.trimStart().toUpperCase().startsWith(`${name} `),
    );
    const offered = candidates();
    const rows = (offered.length || !current ? offered : [current]).map(
      ({ name, syntax, summary }) => {
        const usage = h("span", { class: "data" }, h("strong", {}, name), ` ${syntax}`);
        return h(
          "button",
          { type: "button", tabindex: -1, onclick: () => offered.length && type(`${name} `) },
          usage,
          h("span", { class: "muted" }, summary),
        );
      },
    );
    fill(help, ...rows);
  }

  /** @param {HTMLElement[]} latest */
  function draw(latest) {
    exchanges = latest.slice(-KEPT_EXCHANGES);
    fill(
      output,
      ...exchanges,
      !exchanges.length &&
        notice(
          "prompt",
          "Run any command",
          "Quoting works as in a terminal client. Commands that remove data ask first.",
        ),
    );
    output.scrollTop = output.scrollHeight;
  }

  async function submit() {
    const line = box.value.trim();
    if (!line) return;
    recalled = past.push(line);
    type("");
    const answer = h("pre", { class: "muted" }, "…");
    draw([...exchanges, h("article", {}, h("pre", { class: "asked" }, line), answer)]);
    const reply = await execute(line).catch((error) => ({ text: messageOf(error), failed: true }));
    answer.className = reply?.failed ? "error" : "";
    fill(answer, reply?.text ?? "(not run)");
    output.scrollTop = output.scrollHeight;
  }

  box.addEventListener("input", suggest);
  box.addEventListener("keydown", (event) => {
    const [first] = candidates();
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key === "Tab" && !event.shiftKey && first) {
      event.preventDefault();
      type(`${first.name} `);
    } else if (step) {
      event.preventDefault();
      recalled = Math.max(0, Math.min(past.length, recalled + step));
      type(past[recalled] ?? "");
    }
  });
  // Without the catalog the box still runs commands, and those report what is wrong.
  post("catalog", null)
    .catch(() => [])
    .then((entries) => {
      catalog = entries;
      suggest();
    });
  queueMicrotask(() => {
    draw(exchanges);
    box.focus();
  });
  const top = heading(
    "Commands",
    button("Clear", () => draw([])),
  );
  return h(
    "div",
    { class: "page tall" },
    top,
    output,
    help,
    form("toolbar", submit, box, h("button", { class: "primary" }, "Send")),
  );
}
