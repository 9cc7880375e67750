// Requests to the console's own process, which talks to the server.

const TOKEN = "mooli-token";

/** The database and the cluster node that the side bar has chosen. @type {{database: number, node?: string}} */
export const place = { database: 0 };

/** @typedef {(string | number)[]} Command Its strings are bytes. */
/** @typedef {[Command, unknown]} Expectation A command, and the reply that it must still give. */

export class Refused extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} name @param {unknown} body @param {AbortSignal} [signal] */
export async function send(name, body, signal, secret = localStorage.getItem(TOKEN)) {
  const request = {
    method: "POST",
    headers: { Authorization: `Bearer ${secret}` },
    body: JSON.stringify(body),
    signal,
  };
  const response = await fetch(`/api/${name}`, request).catch(() => {
    throw new Error("mooli console is not running");
  });
  if (!response.ok) throw new Refused(response.status, await response.text());
  return response;
}

/** @param {string} name @param {unknown} body @param {AbortSignal} [signal] */
export async function post(name, body, signal) {
  return (await send(name, body, signal)).json();
}

/** Trades the code of a one-time link for the session's token. @param {string} code */
export async function enter(code) {
  localStorage.setItem(TOKEN, await (await send("enter", null, undefined, code)).json());
}

/** @param {any} reply */
export function checked(reply) {
  if (reply?.error) throw new Error(reply.error);
  return reply;
}

/** The replies to commands about one key, with errors left in place. @param {Command[]} commands @returns {Promise<any[]>} */
export function run(...commands) {
  return post("run", { place, commands: commands.map((command) => command.map(String)) });
}

/** @param {Command} command */
export async function call(...command) {
  return checked((await run(command))[0]);
}

/** Runs the commands as one transaction, if the key is still as expected. @param {string} key @param {Expectation[]} expectations @param {Command[]} commands */
export async function edit(key, expectations, commands) {
  const expected = expectations.map(([command, reply]) => [command.map(String), reply]);
  const replies = await post("edit", {
    place,
    key,
    expected,
    commands: commands.map((command) => command.map(String)),
  });
  replies.forEach(checked);
}

/** @param {any[]} flat @returns {[any, any][]} */
export function pairs(flat) {
  return flat.flatMap((item, index) =>
    index % 2 ? [] : [/** @type {[any, any]} */ ([item, flat[index + 1]])],
  );
}
