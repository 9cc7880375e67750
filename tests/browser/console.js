// The web console, as a person uses it. `scripts/test-peers browser` runs this.

const assert = require("node:assert/strict");
const { after, afterEach, before, test } = require("node:test");
const { Rig } = require("./rig.js");

const MARKUP = "<img src=x onerror=alert(1)>";
const rig = new Rig();
let page, link;

const press = (name, within = page) =>
  within.getByRole("button", { name, exact: true }).first().click();
const see = (text, selector = "body") => page.locator(selector).getByText(text).first().waitFor();
const row = (name) => page.locator(".rows .row", { has: page.getByText(name, { exact: true }) });
const go = (name) => page.getByRole("link", { name }).click();

async function openKey(folder, name) {
  await press("All keys");
  await row(folder).click();
  await row(name).click();
  await see(folder + name, ".key h2");
}

async function submit(verb, fields = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, text] of Object.entries(fields))
    await dialog.getByLabel(label, { exact: true }).fill(text);
  await press(verb, dialog);
  await dialog.waitFor({ state: "detached" });
}

before(async () => {
  await rig.start();
  link = await rig.link();
  page = await rig.visit(link);
});
afterEach(() => assert.deepEqual(rig.faults.splice(0), []));
after(() => rig.stop());

test("an empty database says so, and a link works once", async () => {
  await see("This database is empty");
  const stranger = await rig.visit(link);
  await stranger.getByText("This page needs its link").waitFor();
  await stranger.close();
});

test("keys of any bytes are folders and text", async () => {
  rig.cli(
    `SET "odd:${MARKUP}" "<script>alert(1)</script>"`,
    'SET "odd:Việt Nam" "xin chào"',
    'SET "odd:ключ" "{\\"id\\":12345678901234567890}"',
    'SET "odd:\\xff\\xfe" "\\x00\\xff\\r\\n\\\\" EX 5000',
    'SET "[a]*:inside" 1',
  );
  await press("Refresh keys");
  await row("[a]*:").click();
  await row("inside").waitFor();
  await openKey("odd:", MARKUP);
  await see("<script>alert(1)</script>", ".value");
  assert.equal(await page.locator("main img, main script").count(), 0);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await see("xin chào", ".value");
  await row("ключ").click();
  await see("12345678901234567890", ".value");
  await page.getByLabel("Search this folder").fill("Việt");
  await row("ключ").waitFor({ state: "detached" });
  await row("Việt Nam").waitFor();
});

test("an edit keeps binary data and the deadline", async () => {
  await openKey("odd:", "\\xff\\xfe");
  await see("00 ff 0d 0a 5c", ".value");
  await press("Edit value");
  await submit("Save", {
    Value: `${await page.getByRole("textbox", { name: "Value" }).inputValue()}я`,
  });
  assert.match(
    rig.cli('GET "odd:\\xff\\xfe"', 'TTL "odd:\\xff\\xfe"'),
    /^"\\x00\\xff\\r\\n\\\\\\xd1\\x8f"\n\(integer\) (49\d\d|5000)$/,
  );
});

test("an edit never overwrites another client's", async () => {
  await openKey("odd:", "Việt Nam");
  await press("Edit value");
  rig.cli('SET "odd:Việt Nam" theirs');
  await press("Save");
  await see("The key changed on the server", "dialog");
  await press("Cancel");
  assert.equal(rig.cli('GET "odd:Việt Nam"'), '"theirs"');
});

test("every kind of collection is edited in place", async () => {
  rig.cli(
    "HSET c:hash f old",
    "HEXPIRE c:hash 5000 FIELDS 1 f",
    "RPUSH c:list a b a",
    "SADD c:set old",
    "EXPIRE c:set 5000",
  );
  rig.cli(
    "ZADD c:zset 1 low 2 high",
    "XADD c:stream 1-1 f v",
    "XADD c:stream 2-1 f v",
    "XGROUP CREATE c:stream g 0",
  );
  rig.cli("XREADGROUP GROUP g ann COUNT 1 STREAMS c:stream >");
  for (const [name, fields] of [
    ["hash", { Value: "new" }],
    ["set", { Member: "new" }],
    ["zset", { Score: "0.5" }],
  ]) {
    await openKey("c:", name);
    await press("Edit");
    await submit("Save", fields);
  }
  assert.equal(
    rig.cli("HGET c:hash f", "SMEMBERS c:set", "ZSCORE c:zset high"),
    '"new"\n1) "new"\n"0.5"',
  );
  assert.match(
    rig.cli("HTTL c:hash FIELDS 1 f", "TTL c:set"),
    /^1\) \(integer\) \d{4}\n\(integer\) \d{4}$/,
  );

  await openKey("c:", "list");
  await page.getByRole("button", { name: "Remove" }).last().click();
  await submit("Remove");
  assert.equal(rig.cli("LRANGE c:list 0 -1"), '1) "a"\n2) "b"');

  await openKey("c:", "stream");
  assert.deepEqual(await page.locator(".key tbody tr").first().locator("td").allTextContents(), [
    "g",
    "1-1",
    "1",
    "1",
    "1",
    "",
  ]);
  await page.locator("summary").click();
  await press("Acknowledge");
  await submit("Acknowledge");
  assert.equal(rig.cli("XPENDING c:stream g - + 9"), "(empty array)");
});

test("a key is created, and deleted only after asking", async () => {
  await press("New key");
  await submit("Create", { Key: "new:ключ", Value: "v" });
  await press("Delete key");
  await press("Cancel");
  assert.equal(rig.cli("EXISTS new:ключ"), "(integer) 1");
  await press("Delete key");
  await submit("Delete");
  assert.equal(rig.cli("EXISTS new:ключ"), "(integer) 0");
});

test("the command box completes, helps and asks", async () => {
  await go("Commands");
  const box = page.getByLabel("Command", { exact: true });
  await box.fill("strle");
  await see("STRLEN key", ".help");
  await box.press("Tab");
  await page.keyboard.type("c:none\n");
  await see("(integer) 0", ".transcript");
  await box.fill("flushall");
  await box.press("Enter");
  await press("Cancel");
  await see("(not run)");
  assert.equal(rig.cli("EXISTS c:list"), "(integer) 1");
});

test("metrics and the slow log show the server's work", async () => {
  rig.cli(
    "CONFIG SET slowlog-log-slower-than 0",
    `ECHO "${MARKUP}"`,
    "CONFIG SET slowlog-log-slower-than 10000",
  );
  await go("Slow log");
  await see(`ECHO ${MARKUP}`);
  await go("Metrics");
  await page.locator(".chart polyline").first().waitFor({ state: "attached" });
  await see("SCAN", "table");
  assert.doesNotMatch(rig.cli("INFO commandstats"), /cmdstat_keys:/);
});

test("a channel is watched across a restart of the server", async () => {
  await go("Channels");
  await press("Watch");
  await page.getByText("Watching", { exact: true }).waitFor();
  rig.cli(`PUBLISH tin-tức "${MARKUP}\\xff"`);
  await see(`${MARKUP}\\xff`, ".feed");
  await rig.killServer();
  await see("Disconnected", ".banner");
  await see("Trying again:", ".heading");
  await rig.startServer();
  await page.getByText("Connected", { exact: true }).waitFor();
  await page.getByText("Watching", { exact: true }).waitFor();
  await page.getByLabel("Message").fill("снова");
  await press("Publish");
  await see("снова", ".feed");
  await go("Keys");
  await openKey("odd:", "Việt Nam");
  await see("theirs", ".value");
});
