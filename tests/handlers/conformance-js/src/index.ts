// The steps are in ../../README.md.

import { type Context, type Defaults, NoRetry, RetryAfter, type Schedule } from "wasmcron";

export const defaults = { schedule: "0 0 1 1 *", retries: 1, limits: { memory: "200MiB" } } satisfies Defaults;

// At the top level, which must be evaluated anew in each attempt.
const random = Math.random();

export default async function (ctx: Context): Promise<string> {
  const resumed = ctx.checkpoint.bytes() !== undefined;
  const answers: string[] = [];
  for (const line of ctx.input?.split("\n").filter(Boolean) ?? []) {
    const [name = "", rest = ""] = words(line.replace(/^fresh /, ""), 2);
    if (resumed && line.startsWith("fresh ")) {
      answers.push("resumed");
      continue;
    }
    end(name, rest);
    answers.push(await step(ctx, name, rest).then(show, (error: Error) => `error: ${error.message}`));
  }
  return answers.join("\n");
}

function end(name: string, rest: string): void {
  const [wait, message = ""] = words(rest, 2);
  if (name === "fail") throw new Error(rest);
  if (name === "no-retry") throw new NoRetry(rest);
  if (name === "retry-after") throw new RetryAfter(Number(wait), message);
  if (name === "crash") explode(rest);
}

function explode(message: string): never {
  throw new TypeError(message);
}

async function step(ctx: Context, name: string, rest: string): Promise<unknown> {
  const [first = "", others = ""] = words(rest, 2);
  const db = ctx.database("db");
  switch (name) {
    case "context": {
      const { job, run, slot, slotTime, attempt, fence, shard, shards, host, revision, parameter, args } = ctx;
      const facts = [job, run, slot, slotTime.getTime(), attempt, fence, shard, shards, host, revision, parameter];
      return [...facts, ctx.stopping(), args.join(",")].map(show).join(" ");
    }
    case "env":
      return ctx.env[rest];
    case "log":
      for (const level of ["debug", "info", "warn", "error"] as const) console[level](level, rest);
      console.log("printed %s", rest);
      break;
    case "random":
      return random;
    case "sleep":
      await new Promise((resolve) => setTimeout(resolve, Number(rest)));
      break;
    case "checkpoint-set":
      ctx.checkpoint.set(rest);
      break;
    case "checkpoint-get":
      return ctx.checkpoint.get();
    case "checkpoint-revision":
      return ctx.checkpoint.revision();
    case "state-set":
      ctx.state.set(first, others);
      break;
    case "state-get":
      return ctx.state.get(rest);
    case "state-delete":
      ctx.state.delete(rest);
      break;
    case "state-bytes":
      ctx.state.set(rest, Uint8Array.of(0x00, 0xff, 0x80));
      return ctx.state.bytes(rest);
    case "secret":
      return `${ctx.secret(rest)} ${[...ctx.secret(rest)].reverse().join("")}`;
    case "http": {
      const [url = "", body] = words(others, 2);
      const response = await fetch(url, { method: first, headers: { "x-step": "http" }, body: given(body) });
      return `${response.status} ${show(response.headers.get("x-reply"))} ${await response.text()}`;
    }
    case "download":
      return (await (await fetch(rest)).arrayBuffer()).byteLength;
    case "sql-execute":
      return db.execute(rest);
    case "sql-parameters":
      return db.execute(rest, [null, true, 9007199254740993n, 1.5, "héllo", Uint8Array.of(0x00, 0xff)]);
    case "sql-query": {
      const cells = (row: object): string[] => Object.entries(row).map(([column, value]) => `${column}=${show(value)}`);
      return db.query(rest).map(cells).join(";");
    }
    case "sql-positions": {
      const rows = db.iterateArrays(rest);
      return Array.from(rows, (row) => row.map((value, at) => `${rows.columns[at]}=${show(value)}`)).join(";");
    }
    case "sql-sum": {
      let [count, sum] = [0, 0];
      for (const [value] of db.iterateArrays<[number]>(rest)) [count, sum] = [count + 1, sum + value];
      return `${count} ${sum}`;
    }
    case "sql-first": {
      const [row] = db.iterate(rest);
      return Object.values(row ?? {})[0];
    }
    case "sql-arrays": {
      const bytes = Uint8Array.of(0x00, 0xff);
      const sent = [[1, null, 9007199254740993n], ['a"b', "NULL"], [[1], [2]], [bytes], [new Date(1799053200250)], "2027-01-04"];
      const [expected, got] = [spell([sent]), spell(db.queryArrays(rest, sent))];
      return got === expected ? "ok" : got;
    }
    case "sql-json": {
      const sent = { id: 100000000000000000001n, small: 2, real: 0.1234567890123456, text: "100000000000000000001" };
      const [[got] = []] = db.queryArrays<[Record<string, unknown>]>(rest, [sent]);
      return Object.entries(sent).every(([key, value]) => got?.[key] === value) ? "ok" : "changed";
    }
    case "sql-commit":
      db.transaction((tx) => tx.execute(rest));
      break;
    case "sql-rollback":
      await db.transaction(async (tx) => {
        tx.execute(rest);
        await new Promise((resolve) => setTimeout(resolve));
        throw new Error("changed my mind");
      });
      break;
    case "sql-once":
      return (await db.once(first, async (tx) => tx.execute(others))) ? "ran" : "skipped";
    case "enqueue": {
      const [key, at, input] = words(others, 3);
      return ctx.enqueue(first, { key: given(key), at: given(at) ? new Date(Number(at)) : undefined, input });
    }
    case "replace": {
      const [key, group, input] = words(others, 3);
      return ctx.enqueue(first, { key: given(key), group: given(group), input, replace: true });
    }
    case "key":
      return `${show(ctx.key)} ${show(ctx.group)}`;
    case "schedule-set": {
      const [key = "", timezone, input, expression = ""] = words(others, 4);
      ctx.schedules(first).set(key, expression, { timezone: given(timezone), input: given(input) });
      break;
    }
    case "schedule-get": {
      const found = ctx.schedules(first).get(others);
      return found && entry(found);
    }
    case "schedule-list": {
      const [prefix, after, limit] = words(others, 3);
      return ctx.schedules(first).list({ prefix, after: given(after), limit: Number(limit) }).map(entry).join(";");
    }
    case "schedule-pause":
      return ctx.schedules(first).pause(others);
    case "schedule-resume":
      return ctx.schedules(first).resume(others);
    case "schedule-delete":
      return ctx.schedules(first).delete(others);
    case "cancel":
      ctx.cancel(first, others);
      break;
    case "progress": {
      const [failed, total] = words(others, 2);
      ctx.progress({ done: Number(first), failed: Number(failed), total: given(total) ? Number(total) : undefined });
      break;
    }
    case "more":
      ctx.more();
      break;
    default:
      throw new Error(`unknown step ${name}`);
  }
  return "ok";
}

function entry({ key, schedule, timezone, input, paused, next }: Schedule): string {
  return [key, schedule, timezone, input, paused, next?.getTime()].map(show).join();
}

/** The last word takes the rest. */
function words(text: string, count: number): string[] {
  const all = text.split(" ");
  return [...all.slice(0, count - 1), all.slice(count - 1).join(" ")];
}

function given(word: string | undefined): string | undefined {
  return word === "-" ? undefined : word;
}

/** Tells every type and value apart. */
function spell(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(spell).join()}]`;
  return value instanceof Date ? `Date ${value.getTime()}` : `${typeof value} ${show(value)}`;
}

function show(value: unknown): string {
  if (value instanceof Uint8Array) return Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return String(value ?? "-");
}
