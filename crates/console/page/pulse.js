// Asks for the server's status every second. It feeds the charts, and notices a lost connection.

import { place, post, Refused } from "./api.js";
import { messageOf } from "./dom.js";

export const INTERVAL_MS = 1000;
export const HISTORY_MS = 120_000;

/** @typedef {{id: string, address: string, flags: string[], primary: string | null, connected: boolean, slots: [number, number][]}} ClusterNode */
/** @typedef {{time: number, info: Record<string, string>, roundTripMs: number}} Sample */

export const server = {
  target: "",
  database: 0,
  readOnly: false,
  /** @type {ClusterNode[]} */
  nodes: [],
  /** @type {Record<string, string>} */
  info: {},
  /** @type {Sample[]} */
  samples: [],
  /** Why the server cannot be reached, if it cannot. */
  trouble: "",
  lockedOut: false,
};

const beats = new EventTarget();

/** Calls `listener` now and after each status. @param {() => unknown} listener @param {AbortSignal} [signal] */
export function onBeat(listener, signal) {
  beats.addEventListener("beat", listener, { signal });
  listener();
}

/** @param {string} text @param {RegExp} pattern @returns {Record<string, string>} */
const entries = (text, pattern) =>
  Object.fromEntries(Array.from(text.matchAll(pattern), ([, name, value]) => [name, value]));

/** Reads a value of INFO such as `keys=3,expires=1`. */
export const fields = (text = "") => entries(text, /(\w+)=([^,]*)/g);

export async function beat() {
  const { node } = place;
  try {
    const { info: text, roundTripMs, ...status } = await post("status", { node });
    if (node !== place.node) return;
    const [info, time] = [entries(text, /^([^#:\r\n]+):(.*)/gm), Date.now()];
    const kept = server.samples.filter(
      (sample) => sample.time > time - HISTORY_MS && sample.info.run_id === info.run_id,
    );
    const trouble = info.loading === "1" ? "the server is loading its data" : "";
    Object.assign(server, status, {
      info,
      samples: [...kept, { time, info, roundTripMs }],
      trouble,
      lockedOut: false,
    });
  } catch (error) {
    server.trouble = messageOf(error);
    server.lockedOut = error instanceof Refused && error.status === 401;
  }
  beats.dispatchEvent(new Event("beat"));
}

export function keepBeating() {
  setTimeout(() => beat().finally(keepBeating), INTERVAL_MS);
}
