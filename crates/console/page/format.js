// Numbers, sizes and times in words.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export const compact = (number) => short.format(number);

/** @param {number | string} number */
export const whole = (number) => Math.round(Number(number)).toLocaleString("en");

/** @param {number} count @param {string} one */
export const counted = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const number = bytes / 1024 ** power;
  return `${number.toFixed(power && number < 100 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1) return `${Number((ms * 1000).toPrecision(3))} µs`;
  if (ms < 1000) return `${Number(ms.toPrecision(3))} ms`;
  const seconds = Math.floor(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Number((seconds / 3600).toFixed(1))} h`;
  return `${whole(seconds / 86400)} d`;
}

/** @param {number} ms */
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

/** @param {number} ms */
export const moment = (ms) => new Date(ms).toLocaleString("sv");
