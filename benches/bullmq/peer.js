// BullMQ's side of the benchmarks.
//
//   peer.js schedule URL JOBS pattern|every   makes job schedulers that fire every second
//   peer.js add URL                           adds one job
//   peer.js work URL                          does nothing for each job; once its input ends, prints "slot start" for each
//   peer.js hold URL                          prints a line as it takes a job, and never finishes it

import { once } from "node:events";
import { Queue, Worker, createPostgresBackend, withBackend } from "bullmq";

const QUEUE = "bench";
// 20, 50 and 1,000 are no faster.
const CONCURRENCY = 200;

const [command, url = "", jobs, kind] = process.argv.slice(2);
const isPostgres = url.startsWith("postgres");
const classes = /** @type {{Queue: typeof Queue, Worker: typeof Worker}} */ (
  /** @type {unknown} */ (isPostgres ? withBackend(createPostgresBackend) : { Queue, Worker })
);
const connection = /** @type {import("bullmq").ConnectionOptions} */ (isPostgres ? { connectionString: url, migrate: true } : { url });

/** @param {import("bullmq").Processor} handler */
async function workUntilInputEnds(handler) {
  const worker = new classes.Worker(QUEUE, handler, { connection, concurrency: CONCURRENCY });
  worker.on("error", (error) => console.error(error.message));
  await once(process.stdin.resume(), "end");
}

if (command === "schedule" || command === "add") {
  const queue = new classes.Queue(QUEUE, { connection });
  const repeat = kind === "every" ? { every: 1000 } : { pattern: "* * * * * *" };
  const names = Array.from({ length: Number(jobs ?? 0) }, (_, job) => `job-${job}`);
  while (names.length > 0) {
    await Promise.all(names.splice(0, 200).map((name) => queue.upsertJobScheduler(name, repeat)));
  }
  if (command === "add") await queue.add("job", {});
  await queue.close();
} else if (command === "hold") {
  await workUntilInputEnds(() => new Promise(() => console.log("taken")));
  process.exit();
} else {
  /** @type {string[]} */
  const starts = [];
  await workUntilInputEnds(async (job) => {
    const now = performance.timeOrigin + performance.now();
    starts.push(`${(job.opts.prevMillis ?? 0) * 1000} ${Math.round(now * 1000)}\n`);
  });
  process.stdout.write(starts.join(""), () => process.exit());
}
