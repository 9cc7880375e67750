// The slow log.

import { call } from "../api.js";
import { confirmed } from "../dialog.js";
import {
  bar,
  button,
  failure,
  fill,
  h,
  heading,
  iconButton,
  loading,
  notice,
  table,
} from "../dom.js";
import { duration, moment } from "../format.js";
import { preview } from "../values/display.js";

/** @param {[number, number, number, string[], string, string][]} entries */
function sheet(entries) {
  if (!entries.length)
    return notice(
      "clock",
      "No slow commands",
      "Commands that take longer than slowlog-log-slower-than appear here.",
    );
  const slowest = Math.max(...entries.map(([, , microseconds]) => microseconds));
  const rows = entries.map(([, seconds, microseconds, words, address, name]) => [
    h("time", {}, moment(seconds * 1000)),
    preview(words.join(" ")),
    h("span", { class: "unbroken" }, preview(name || address)),
    bar(microseconds / slowest),
    duration(microseconds / 1000),
  ]);
  return h("div", { class: "sheet" }, table(["When", "Command", "Client", "", "#Took"], rows));
}

export function slowLog() {
  const body = h("div", {}, loading());
  const load = async () => fill(body, await call("SLOWLOG", "GET", 128).then(sheet, failure));
  const clear = () =>
    confirmed("Clear the slow log?", "SLOWLOG RESET", "Clear", () =>
      call("SLOWLOG", "RESET").then(load),
    );
  load();
  return h(
    "div",
    { class: "page" },
    heading(
      "Slow log",
      iconButton("refresh", "Refresh", load),
      button("Clear log", clear, "writes"),
    ),
    body,
  );
}
