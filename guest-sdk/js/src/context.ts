import * as environment from "wasi:cli/environment@0.2.10";
import * as context from "wasmcron:handler/context@0.1.0";
import * as progress from "wasmcron:handler/progress@0.1.0";
import * as runs from "wasmcron:handler/runs@0.1.0";
import * as secrets from "wasmcron:handler/secrets@0.1.0";

import { defineLazily } from "../runtime/lazy.js";
import { call, count, optionalText, text } from "./calls.js";
import { Schedules } from "./schedules.js";
import { Database } from "./sql.js";
import { Checkpoint, State } from "./storage.js";

export interface EnqueueOptions {
  input?: string;
  /** When the run is due. Without it, now. */
  at?: Date;
  /** The same key twice is one run. Without one, a call that a later attempt repeats is still one run. */
  key?: string;
  /** Moves the key's run if that is still waiting, and otherwise gives the key a new run. */
  replace?: boolean;
  /** Whose run it is. Groups take turns, and the job's `per_group` limits each. */
  group?: string;
}

/** Totals so far. */
export interface Progress {
  done: number;
  failed?: number;
  total?: number;
}

/** The attempt that a handler is running in. */
export class Context {
  /** The job's name. */
  declare readonly job: string;
  /** The run's id. Every attempt of a run sees the same one, so it serves as an idempotency key. */
  declare readonly run: string;
  /** The instant at which the run was due, as RFC 3339 in UTC. */
  declare readonly slot: string;
  /** The same instant. */
  declare readonly slotTime: Date;
  /** The attempt's number within the run, from 1. */
  declare readonly attempt: number;
  /** Grows with every attempt. A system that remembers the highest fence it has seen can refuse older attempts. */
  declare readonly fence: bigint;
  /** This run's shard, from 0. */
  declare readonly shard: number;
  /** How many shards the slot has. */
  declare readonly shards: number;
  /** This shard's entry in the job's `shards` list. */
  declare readonly parameter: string | undefined;
  /** The name of the host that runs this attempt. */
  declare readonly host: string;
  /** The revision of the job that this attempt runs. */
  declare readonly revision: string;
  /** The input that the run was given. */
  declare readonly input: string | undefined;
  /** The key that the run was enqueued under, or the key of its schedule. */
  declare readonly key: string | undefined;
  /** Whose run this is, if it was given a group. */
  declare readonly group: string | undefined;
  /** The job's `args`. */
  declare readonly args: readonly string[];
  /** The job's `[env]`. */
  declare readonly env: Readonly<Record<string, string | undefined>>;
  /** Where this run has got to, for a later attempt to resume from. */
  readonly checkpoint: Checkpoint = new Checkpoint();
  /** What the job keeps from run to run. */
  readonly state: State = new State();

  /** Few handlers read many of these, and a call to the host for each would be much of an attempt's start. */
  constructor() {
    defineLazily<Context>(this, {
      job: context.job,
      run: context.run,
      slot: context.slot,
      slotTime: () => new Date(Number(context.slotUnixMs())),
      attempt: context.attempt,
      fence: context.fence,
      shard: context.shard,
      shards: context.shards,
      parameter: context.parameter,
      host: context.host,
      revision: context.revision,
      input: context.input,
      key: context.key,
      group: context.group,
      args: () => environment.getArguments().slice(1),
      env: () => Object.fromEntries(environment.getEnvironment()),
    });
  }

  /** Whether the host is shutting down. The attempt is cut off when the host's grace period ends. */
  stopping(): boolean {
    return context.stopping();
  }

  /** One of the job's `secrets`. The host masks its value in the log, the error and the result. */
  secret(name: string): string {
    return call(() => secrets.get(text(name, "a secret's name")));
  }

  /** A database, by its name in the job's `allow.sql`. */
  database(name: string): Database {
    return new Database(text(name, "a database's name"));
  }

  /** Asks for one run of this job, or of one in `allow.jobs`, and returns its id. */
  enqueue(job: string, { input, at, key, replace, group }: EnqueueOptions = {}): string {
    const due = at && count(at.getTime(), "at, in milliseconds since 1970,");
    const [given, under, whose] = [optionalText(input, "an input"), optionalText(key, "a key"), optionalText(group, "a group")];
    return call(() => runs.enqueueWith(text(job, "a job"), given, due, under, Boolean(replace), whose));
  }

  /** Cancels the run that has this key. It is no error if there is none, or if it has ended. */
  cancel(job: string, key: string): void {
    call(() => runs.cancel(text(job, "a job"), text(key, "a key")));
  }

  /** The keyed schedules of this job, or of one in `allow.jobs`. */
  schedules(job: string): Schedules {
    return new Schedules(text(job, "a job"));
  }

  /** `wasmcron runs` shows this. It is cheap enough to call for every item. */
  progress({ done, failed = 0, total }: Progress): void {
    progress.report(count(done, "done"), count(failed, "failed"), total === undefined ? total : count(total, "total"));
  }

  /** If this attempt succeeds, the run goes on at once in a fresh sandbox, with its checkpoint. */
  more(): void {
    progress.more();
  }
}
