// BullMQ in two runs, so that the server can be killed in between:
// `submit` queues jobs of each kind, and `work` does them and checks the outcome.
"use strict";

const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");

const { hostname: host, port } = new URL(process.env.REDIS_URL);
const options = { connection: { host, port: Number(port) } };
const THUMBNAILS = 300;
// How long an idle worker blocks before it looks for jobs by itself.
const BLOCK_SECONDS = 60;

async function submit() {
  const images = new Queue("images", options);
  const sizes = Array.from({ length: THUMBNAILS }, (_, size) => size);
  await images.addBulk(sizes.map((size) => ({ name: "thumbnail", data: { size } })));
  await images.add("flaky", {}, { jobId: "flaky", attempts: 3, backoff: { type: "fixed", delay: 20 } });
  await images.add("broken", {}, { jobId: "broken", attempts: 2 });
  await images.add("thumbnail", { size: 1000 }, { delay: 1000 });
  await images.add("duplicate", {}, { jobId: "flaky" });

  const flows = new FlowProducer(options);
  const children = [3, 4].map((size) => ({ name: "page", queueName: "images", data: { size } }));
  await flows.add({ name: "album", queueName: "images", opts: { jobId: "album" }, children });

  const mail = new Queue("mail", options);
  await mail.addBulk([3, 1, 2].map((priority) => ({ name: `p${priority}`, data: {}, opts: { priority } })));
  await Promise.all([images, flows, mail].map((each) => each.close()));
}

async function until(condition) {
  while (!(await condition())) await sleep(20);
}

async function workOnImages() {
  const thumbnails = [];
  const handlers = {
    thumbnail: (job) => thumbnails.push(job.data.size),
    page: (job) => job.data.size ** 2,
    album: async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b),
    flaky: (job) => (job.attemptsMade < 2 ? assert.fail("not yet") : "at last"),
    broken: () => assert.fail("never"),
    echo: (job) => job.data,
  };
  const handle = async (job) => handlers[job.name](job);
  const settings = { ...options, concurrency: 4, drainDelay: BLOCK_SECONDS };
  const workers = [1, 2, 3].map(() => new Worker("images", handle, settings));
  const queue = new Queue("images", options);
  const unfinished = ["waiting", "active", "delayed", "waiting-children"];
  await until(async () => (await queue.getJobCountByTypes(...unfinished)) === 0);

  assert.equal(thumbnails.length, THUMBNAILS + 1);
  assert.equal(new Set(thumbnails).size, THUMBNAILS + 1);
  assert.equal((await queue.getJob("album")).returnvalue, 25);
  assert.equal((await queue.getJob("flaky")).returnvalue, "at last");
  assert.deepEqual((await queue.getFailed()).map((job) => job.id), ["broken"]);

  // The workers are blocked by now, so this job has to wake one.
  // Reading events from the start misses none that come before the first read.
  const events = new QueueEvents("images", { ...options, lastEventId: "0" });
  await events.waitUntilReady();
  const job = await queue.add("echo", { text: "żółć" });
  assert.deepEqual(await job.waitUntilFinished(events, (BLOCK_SECONDS / 2) * 1000), { text: "żółć" });
  await Promise.all([...workers, events, queue].map((each) => each.close()));
}

async function workOnMail() {
  const order = [];
  const worker = new Worker("mail", async (job) => order.push(job.name), options);
  await until(() => order.length === 3);
  await worker.close();
  assert.deepEqual(order, ["p1", "p2", "p3"]);
}

const steps = { submit, work: () => Promise.all([workOnImages(), workOnMail()]) };
steps[process.argv[2]]().catch((error) => {
  console.error(error);
  process.exit(1);
});
