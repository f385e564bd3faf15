// Graphile Worker's side of the benchmarks. Each command prints its figure.
//
//   peer.js enqueue URL JOBS CLIENTS BATCH   the seconds that CLIENTS take to add JOBS jobs, BATCH in a request
//   peer.js drain URL JOBS                   the seconds from the first job's start to the last one's end, on two workers
//   peer.js pickup URL JOBS                  the seconds from adding each job to its start in another process

import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const [command, connectionString = "", ...sizes] = process.argv.slice(2);
const [jobs = 0, clients = 2, batch = 1000] = sizes.map(Number);
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));

// Graphile Worker deletes a job that has succeeded, whereas wasmcron keeps a row for each run.
const KEEP_HISTORY = `
  create table history (id bigint primary key, task_id int, payload json, attempts int, ended timestamptz);
  create index on history (task_id, ended);
  create function keep_history() returns trigger language plpgsql as $$ begin
    insert into history select id, task_id, payload, attempts, clock_timestamp() from finished;
    return null;
  end $$;
  create trigger keep_history after delete on graphile_worker._private_jobs
    referencing old table as finished for each statement execute function keep_history()`;

const now = () => (performance.timeOrigin + performance.now()) / 1000;

/** Works in batches, which is its fastest way. It tells its parent when its first job starts, and each `stamp`. */
async function work() {
  let hasBegun = false;
  const noop = () => {
    if (!hasBegun) process.send?.(now());
    hasBegun = true;
  };
  const worker = { concurrentJobs: 24, localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
  process.on("disconnect", () => process.exit()).send?.("loaded");
  await once(process, "message");
  const taskList = { noop, stamp: () => void process.send?.(now()) };
  await run({ connectionString, logger, maxPoolSize: 25, crontab: "", taskList, preset: { worker } });
}

/** @param {number} count */
async function startWorkers(count) {
  const workers = Array.from({ length: count }, () => fork(import.meta.filename, ["work", connectionString]));
  await Promise.all(workers.map((worker) => once(worker, "message")));
  workers.forEach((worker) => worker.send("go"));
  return workers;
}

/** @typedef {import("graphile-worker").WorkerUtils} Queue */

/** @param {Queue} queue */
async function enqueue(queue) {
  let added = 0;
  const client = async () => {
    while (added < jobs) {
      const payloads = Array.from({ length: Math.min(batch, jobs - added) }, () => ({ n: added++ }));
      if (batch === 1) await queue.addJob("noop", payloads[0]);
      else await queue.addJobs(payloads.map((payload) => ({ identifier: "noop", payload })));
    }
  };
  const began = now();
  await Promise.all(Array.from({ length: clients }, client));
  return [now() - began];
}

/** @param {Queue} queue */
async function drain(queue) {
  /** @param {string} sql */
  const value = async (sql) => (await queue.withPgClient((client) => client.query(sql))).rows[0].value;
  await enqueue(queue);
  const workers = await startWorkers(2);
  const [began] = await Promise.race(workers.map((worker) => once(worker, "message")));
  while (await value("select exists (select from graphile_worker._private_jobs) as value")) await sleep(250);
  if (Number(await value("select count(*) as value from history")) !== jobs) throw new Error("a job left no history");
  return [Number(await value("select extract(epoch from max(ended)) as value from history")) - began];
}

/** @param {Queue} queue */
async function pickup(queue) {
  const workers = await startWorkers(1);
  await sleep(1000);
  const times = [];
  for (let job = 0; job < jobs; job++) {
    await sleep(50 + ((job * 37) % 125));
    const [sent, started] = [now(), Promise.race(workers.map((worker) => once(worker, "message")))];
    await queue.addJob("stamp", {});
    times.push((await started)[0] - sent);
  }
  return times;
}

if (command === "work") {
  await work();
} else {
  const queue = await makeWorkerUtils({ connectionString, logger, maxPoolSize: clients });
  await queue.migrate();
  await queue.withPgClient((client) => client.query(KEEP_HISTORY));
  const measure = command === "enqueue" ? enqueue : command === "drain" ? drain : pickup;
  process.stdout.write((await measure(queue)).join("\n"), () => process.exit());
}
