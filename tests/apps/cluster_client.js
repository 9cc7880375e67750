// Writes, reads back and publishes in rounds through ioredis' cluster client, until stdin ends.
//
// Only the library's own retries are used. A message may be lost while its subscription moves, so
// each is published until it is heard.

const assert = require("node:assert");
const { setTimeout: sleep } = require("node:timers/promises");
const { Cluster } = require("ioredis");

const NAMES = ["{a}", "{b}", "{c}"];

async function main() {
  const options = { shardedSubscribers: true, maxRedirections: 1000 };
  const store = new Cluster([process.env.REDIS_URL], options);
  // The library reports each failed connection to a dead node, and then recovers.
  store.on("error", () => {});
  const heard = new Map();
  store.on("smessage", (channel, message) => heard.set(channel, message));
  await new Promise((resolve) => store.once("ready", resolve));
  for (const name of NAMES) await store.ssubscribe(name);

  process.stdin.resume();
  let previous = null;
  while (!process.stdin.readableEnded) {
    const current = String(await store.incr("round"));
    for (const name of NAMES) {
      assert.equal(await store.get(name), previous, `${name} lost a write`);
      await store.set(name, current);
      while (heard.get(name) !== current) {
        await store.spublish(name, current);
        await sleep(10);
      }
    }
    previous = current;
    console.log(current);
  }
  store.disconnect();
}

main().then(() => process.exit(0));
