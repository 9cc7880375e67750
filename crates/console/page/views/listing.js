// The keys and folders that a scan has found so far, on every primary.

import { place, post } from "../api.js";
import { encode, literal, show } from "../bytes.js";
import { server } from "../pulse.js";

/** A scan pauses after this many rows or visited keys, to spare the page and the server. */
const ROWS_PER_ROUND = 300;
const VISITS_PER_ROUND = 2_000_000;

/** @typedef {{name: string, text: string, folder: boolean, count: number, types: Set<string>, soonestMs: number, bytes: number, weighed: number}} Row */

export class Listing {
  /** @type {Map<string, Row>} */
  rows = new Map();

  /** @param {string} prefix @param {string} search A part of a name, or a pattern. @param {string} type */
  constructor(prefix, search, type) {
    const wanted = /[*?]/.test(search) ? encode(search) : `*${literal(encode(search))}*`;
    this.query = {
      pattern: literal(prefix) + (search ? wanted : "*"),
      type: type || null,
      fold_after: search ? null : prefix.length,
    };
    const primaries = server.nodes
      .filter(({ slots }) => slots.length)
      .map(({ address }) => address);
    this.scans = (primaries.length ? primaries : [undefined]).map((node) => ({
      node,
      cursor: "0",
      done: false,
      visited: 0,
      total: 0,
    }));
  }

  get done() {
    return this.scans.every(({ done }) => done);
  }

  /** The number of keys in the database. */
  get total() {
    return this.scans.reduce((sum, { total }) => sum + total, 0);
  }

  /** The share of them that has been seen. */
  get progress() {
    const seen = this.scans.reduce(
      (sum, { done, visited, total }) => sum + (done ? total : Math.min(visited, total)),
      0,
    );
    return this.done ? 1 : Math.min(seen / this.total, 0.99) || 0;
  }

  /** Scans until the end or the next pause. @param {AbortSignal} signal @param {() => void} stepped */
  async advance(signal, stepped) {
    const [rows, visits] = [
      this.rows.size + ROWS_PER_ROUND,
      this.progress * this.total + VISITS_PER_ROUND,
    ];
    do {
      const steps = this.scans
        .filter(({ done }) => !done)
        .map(async (scan) => {
          const step = await post(
            "scan",
            { ...this.query, place: { ...place, node: scan.node }, cursor: scan.cursor },
            signal,
          );
          const total = Number(step.total) || 0;
          Object.assign(scan, {
            cursor: step.cursor,
            done: step.cursor === "0",
            visited: scan.visited + step.visited,
            total,
          });
          for (const row of step.rows) this.add(row);
        });
      await Promise.all(steps);
      signal.throwIfAborted();
      stepped();
    } while (!this.done && this.rows.size < rows && this.progress * this.total < visits);
  }

  /** @param {{name: string, folder: boolean, count: number, samples: [any, any, any][]}} found */
  add({ name, folder, count, samples }) {
    const id = `${folder ? "folder" : "key"} ${name}`;
    const fresh = {
      text: show(name.slice(0, 1000)),
      name,
      folder,
      count: 0,
      types: new Set(),
      soonestMs: Infinity,
      bytes: 0,
      weighed: 0,
    };
    const row = (folder && this.rows.get(id)) || fresh;
    row.count += count;
    for (const [type, ttl, bytes] of samples) {
      if (typeof type === "string" && type !== "none") row.types.add(type);
      if (ttl >= 0) row.soonestMs = Math.min(row.soonestMs, ttl);
      if (typeof bytes === "number")
        [row.bytes, row.weighed] = [row.bytes + bytes, row.weighed + 1];
    }
    this.rows.set(id, row);
  }
}
