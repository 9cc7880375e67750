// Keys and values are bytes, held as strings with one character for each byte.

const SEQUENCE = new RegExp(
  [
    "[\\xc2-\\xdf][\\x80-\\xbf]",
    "(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef][\\x80-\\xbf])[\\x80-\\xbf]",
    "(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3][\\x80-\\xbf])[\\x80-\\xbf]{2}",
    "[^ -~]",
  ].join("|"),
  "g",
);
const INVISIBLE = /[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/u;
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {string} character */
const hex = (character) => character.charCodeAt(0).toString(16).padStart(2, "0");

/** @param {string} text */
export function encode(text) {
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}

/** @param {string} bytes */
export function decode(bytes) {
  return decoder.decode(Uint8Array.from(bytes, (character) => character.charCodeAt(0)));
}

/** The text, with `\xHH` for bytes that are not UTF-8 or would not be seen. @param {string} bytes */
export function show(bytes, spared = "") {
  return bytes.replace(SEQUENCE, (sequence) => {
    const text = decode(sequence);
    const broken = sequence.length === 1 && sequence > "\x7f";
    const hidden = INVISIBLE.test(text) && !spared.includes(text);
    return broken || hidden ? Array.from(sequence, (byte) => `\\x${hex(byte)}`).join("") : text;
  });
}

/** Whether a text box gives these bytes back unchanged. It would drop a carriage return. @param {string} bytes */
export function isText(bytes, spared = "\n\t") {
  return show(bytes, spared) === decode(bytes);
}

/** Like `show`, but `unescapeBytes` can reverse it. @param {string} bytes */
export function escapeBytes(bytes) {
  return show(bytes.replaceAll("\\", "\\\\"));
}

/** @param {string} text */
export function unescapeBytes(text) {
  return encode(text).replace(/\\(?:x([0-9a-fA-F]{2})|(\\))?/g, (_, digits, backslash) => {
    if (!digits && !backslash)
      throw new Error("Write a backslash as \\\\ and any other byte as \\xHH.");
    return backslash ?? String.fromCharCode(parseInt(digits, 16));
  });
}

/** @param {string} bytes */
export function hexDump(bytes) {
  const lines = (bytes.match(/[^]{1,16}/g) ?? []).map((line, number) => {
    const offset = (number * 16).toString(16).padStart(6, "0");
    return `${offset}  ${Array.from(line, hex).join(" ").padEnd(47)}  ${line.replace(/[^ -~]/g, "·")}`;
  });
  return lines.join("\n");
}

/** A pattern that matches exactly these bytes. @param {string} bytes */
export function literal(bytes) {
  return bytes.replace(/[\\*?[\]]/g, "\\$&");
}
