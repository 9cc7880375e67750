// Times how long the console takes to show its first folders, from opening its link in a fresh
// browser profile. The argument is the number of keys. docs/console.md gives the command.

const { Rig } = require("../tests/browser/rig.js");

const ROUNDS = 5;
const BATCH = 100_000;
const FILL = `for n = ARGV[1], ARGV[1] + ${BATCH - 1} do redis.call('SET', 'app' .. n % 20 .. ':' .. n, n) end`;

async function main(keys) {
  const rig = new Rig();
  await rig.start();
  rig.cli("CONFIG SET appendonly no", 'CONFIG SET save ""');
  for (let first = 0; first < keys; first += BATCH) rig.cli(`EVAL "${FILL}" 0 ${first}`);
  console.log(`Keys: ${rig.cli("DBSIZE")}`);
  for (let round = 0; round < ROUNDS; round += 1) {
    const page = await rig.visit(await rig.link());
    const shown = () => document.querySelector(".rows .row") && performance.now();
    const elapsed = await (await page.waitForFunction(shown)).jsonValue();
    console.log(`First folders after ${Math.round(elapsed)} ms`);
    await page.close();
  }
  await rig.stop();
}

main(Number(process.argv[2] ?? 1_000_000));
