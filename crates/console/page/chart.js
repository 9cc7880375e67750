// A line chart of the last two minutes, which reads out the point under the pointer.

import { fill, h, svg } from "./dom.js";
import { clock } from "./format.js";
import { HISTORY_MS, INTERVAL_MS } from "./pulse.js";

/** @typedef {{time: number, value: number}} Point A value that is not finite leaves a gap. */

/** A round number at or above `peak`. @param {number} peak */
function ceiling(peak) {
  const unit = 10 ** Math.floor(Math.log10(peak || 1));
  return ([1, 2, 4, 6, 8].find((step) => step * unit >= peak) ?? 10) * unit;
}

/** Splits the points where there is no reading. @param {Point[]} points */
function stretches(points) {
  /** @type {Point[][]} */
  const found = [];
  let last = -Infinity;
  for (const point of points) {
    const known = Number.isFinite(point.value);
    if (known && point.time - last > 5 * INTERVAL_MS) found.push([]);
    if (known) found[found.length - 1].push(point);
    last = known ? point.time : -Infinity;
  }
  return found;
}

/** @param {string} title @param {(value: number) => string} format */
export function chart(title, format) {
  const [reading, when, axis, times] = [
    h("strong"),
    h("span", { class: "muted" }),
    h("div", { class: "axis" }),
    h("div", { class: "times" }),
  ];
  const plot = svg("svg", {
    viewBox: "0 0 100 100",
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  });
  const element = h(
    "section",
    { class: "card chart" },
    h("h2", {}, title),
    h("p", {}, reading, when),
    axis,
    plot,
    times,
  );
  /** @type {Point[]} */
  let points = [];
  /** @type {number | undefined} */
  let pointer;

  function draw() {
    const end = points.at(-1)?.time ?? Date.now();
    const span = Math.min(HISTORY_MS, Math.max(15_000, end - (points[0]?.time ?? end)));
    const top = ceiling(Math.max(0, ...points.map(({ value }) => value).filter(Number.isFinite)));
    const x = (/** @type {Point} */ { time }) => 100 - ((end - time) / span) * 100;
    const shapes = stretches(points).flatMap((stretch) => {
      const line = stretch
        .map((point) => `${x(point)},${100 - (point.value / top) * 100}`)
        .join(" ");
      const area = `${x(stretch[0])},100 ${line} ${x(stretch[stretch.length - 1])},100`;
      return [svg("polygon", { points: area }), svg("polyline", { points: line })];
    });
    const picked = points.find((point) => pointer !== undefined && x(point) >= pointer);
    const value = (picked ?? points.at(-1))?.value ?? NaN;
    fill(
      plot,
      svg("path", { d: `M0 0H100M0 50H100M0 100H100${picked ? `M${x(picked)} 0V100` : ""}` }),
      ...shapes,
    );
    fill(axis, ...[top, top / 2].map((tick) => h("span", {}, format(tick))), h("span", {}, "0"));
    fill(times, h("span", {}, clock(end - span)), h("span", {}, clock(end)));
    fill(reading, Number.isFinite(value) ? format(value) : "–");
    fill(when, picked && clock(picked.time));
  }

  /** @param {number} [position] */
  function point(position) {
    pointer = position;
    draw();
  }
  element.addEventListener("pointerleave", () => point());
  element.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    point(((clientX - left) / width) * 100);
  });
  /** @param {Point[]} latest */
  function update(latest) {
    points = latest;
    draw();
  }
  return { element, update };
}
