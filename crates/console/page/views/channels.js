// Watches a channel or a pattern, and publishes.

import { call, send } from "../api.js";
import { encode } from "../bytes.js";
import { fill, form, h, heading, input, messageOf, notice, table } from "../dom.js";
import { clock, counted, size } from "../format.js";
import { INTERVAL_MS } from "../pulse.js";
import { cell } from "../values/collections.js";
import { preview } from "../values/display.js";

const KEPT_MESSAGES = 200;
const REDRAW_MS = 150;

/** Subscribes, and again whenever the connection is lost. @param {string} channel @param {AbortSignal} signal @param {(trouble: string) => void} changed @param {(lines: string[]) => void} received */
async function subscribe(channel, signal, changed, received) {
  while (!signal.aborted) {
    try {
      const response = await send("watch", channel, signal);
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      changed("");
      for (let rest = ""; ;) {
        const chunk = await reader?.read();
        if (!chunk || chunk.done) throw new Error("the connection was lost");
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop() ?? "";
        received(lines.filter(Boolean));
      }
    } catch (error) {
      if (!signal.aborted) changed(messageOf(error));
      await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    }
  }
}

function publisher() {
  const [channel, message, outcome] = [
    input("Channel"),
    input("Message", { class: "wide" }),
    h("span", { class: "muted", role: "status" }),
  ];
  async function publish() {
    const sending = call("PUBLISH", encode(channel.value), encode(message.value));
    fill(
      outcome,
      await sending.then((count) => `Sent to ${counted(count, "subscriber")}`, messageOf),
    );
  }
  return form("toolbar writes", publish, channel, message, outcome, h("button", {}, "Publish"));
}

/** @param {AbortSignal} signal */
export function channels(signal) {
  const [pattern, toggle] = [
    input("Channel or pattern", { value: "*", class: "wide" }),
    h("button", { class: "primary" }, "Watch"),
  ];
  const [status, tally] = [h("span", { role: "status" }), h("span", { class: "muted" })];
  const feed = h(
    "div",
    { class: "feed" },
    notice(
      "radio",
      "Not watching",
      "Name a channel, or a pattern such as orders:*, to see its messages as they arrive.",
    ),
  );
  /** @type {AbortController | undefined} */
  let watching;
  /** @type {{time: number, line: string}[]} */
  let messages = [];
  let [count, redraw] = [0, 0];

  function draw() {
    redraw = 0;
    const rows = messages.toReversed().map(({ time, line }) => {
      const { channel, message, size: bytes } = JSON.parse(line);
      return [h("time", {}, clock(time)), preview(channel), cell(message), size(bytes)];
    });
    fill(tally, counted(count, "message"));
    fill(
      feed,
      rows.length
        ? h("div", { class: "sheet" }, table(["Time", "Channel", "Message", "#Size"], rows))
        : notice(
            "radio",
            "Waiting for messages",
            "Nothing has been published since watching began.",
          ),
    );
  }

  function startOrStop() {
    watching?.abort();
    watching = watching ? undefined : new AbortController();
    fill(toggle, watching ? "Stop" : "Watch");
    fill(status);
    pattern.readOnly = Boolean(watching);
    if (!watching) return;
    [messages, count] = [[], 0];
    draw();
    /** @param {string} trouble */
    const changed = (trouble) =>
      fill(
        status,
        h(
          "span",
          { class: `state ${trouble ? "bad" : "good"}` },
          trouble ? `Trying again: ${trouble}` : "Watching",
        ),
      );
    subscribe(
      encode(pattern.value),
      AbortSignal.any([signal, watching.signal]),
      changed,
      (lines) => {
        count += lines.length;
        messages = [...messages, ...lines.map((line) => ({ time: Date.now(), line }))].slice(
          -KEPT_MESSAGES,
        );
        if (lines.length) redraw ||= setTimeout(draw, REDRAW_MS);
      },
    );
  }
  return h(
    "div",
    { class: "page tall" },
    heading("Channels", status, tally),
    form("toolbar", startOrStop, pattern, toggle),
    feed,
    publisher(),
  );
}
