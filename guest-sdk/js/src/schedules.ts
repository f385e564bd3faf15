// The schedules that a job has under keys, as for each customer.

import * as schedules from "wasmcron:handler/schedules@0.1.0";

import { call, count, optionalText, text } from "./calls.js";

const MAX_U32 = 2 ** 32 - 1;

export interface ScheduleOptions {
  /** Without one, the expression is in UTC. */
  timezone?: string;
  /** The input of each of its runs, of up to 16 KiB. */
  input?: string;
}

export interface ListOptions {
  /** Only the keys that start with this. */
  prefix?: string;
  /** The last key of the page before. */
  after?: string;
  /** From 1 to 1,000, which is the default. */
  limit?: number;
}

/** A keyed schedule as it stands. */
export interface Schedule {
  key: string;
  schedule: string;
  timezone: string;
  input: string | undefined;
  paused: boolean;
  /** Its next slot, if it has one. */
  next: Date | undefined;
}

/** The keyed schedules of one job. */
export class Schedules {
  readonly #job: string;

  constructor(job: string) {
    this.#job = job;
  }

  /** Creates the key's schedule, or changes it. `schedule` is an expression as in a job file, such as `0 9 * * mon`. */
  set(key: string, schedule: string, { timezone, input }: ScheduleOptions = {}): void {
    const [zone, given] = [optionalText(timezone, "a time zone"), optionalText(input, "an input")];
    call(() => schedules.set(this.#job, text(key, "a key"), text(schedule, "a schedule"), zone, given));
  }

  get(key: string): Schedule | undefined {
    const entry = call(() => schedules.get(this.#job, text(key, "a key")));
    return entry && named(entry);
  }

  /** A page of them, in the order of their keys. */
  list({ prefix = "", after, limit = 1000 }: ListOptions = {}): Schedule[] {
    const most = Math.min(Number(count(limit, "a limit")), MAX_U32);
    return Array.from(call(() => schedules.page(this.#job, text(prefix, "a prefix"), optionalText(after, "after"), most)), named);
  }

  /** Skips the schedule's slots until it is resumed. Returns false if the key has no schedule. */
  pause(key: string): boolean {
    return call(() => schedules.pause(this.#job, text(key, "a key")));
  }

  /** Returns false if the key has no schedule. */
  resume(key: string): boolean {
    return call(() => schedules.resume(this.#job, text(key, "a key")));
  }

  /** Returns false if the key had no schedule. */
  delete(key: string): boolean {
    return call(() => schedules.delete(this.#job, text(key, "a key")));
  }
}

function named([key, schedule, timezone, input, paused, next]: schedules.Entry): Schedule {
  return { key, schedule, timezone, input, paused, next: next === undefined ? next : new Date(Number(next)) };
}
