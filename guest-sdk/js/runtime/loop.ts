// Node's event loop, on top of the engine's. The engine runs promise jobs between two of its tasks, so each of Node's
// callbacks gets a task of its own, and `process.nextTick` goes before the next of them.

// oxlint-disable-next-line typescript/triple-slash-reference -- an ambient module cannot be imported
/// <reference path="./wasi.d.ts" />

import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.0";
import type { Pollable } from "wasi:io/poll@0.2.0";

type Callback = () => void;

/** The engine's own timers. The global ones are replaced. */
export const engine = {
  setTimeout: globalThis.setTimeout.bind(globalThis) as (callback: Callback, delay: number) => unknown,
  clearTimeout: globalThis.clearTimeout.bind(globalThis) as (timer: unknown) => void,
};

export const uncaught = {
  /** Whether a listener on `process` took the error of a callback or of a promise. */
  handle: (_error: unknown, _promise?: Promise<unknown>): boolean => false,
  /** Ends the attempt with this error. */
  fail: (_error: unknown): void => {},
};

/** The engine's own set of rejected promises that have no handler. The builder's `repairs.js` exposes it. */
declare const WASMCRON_REJECTED: Set<Promise<unknown>>;

let ticks: Callback[] = [];
let tasks: Callback[] = [];
let nextTask = 0;
let isAwake = false;

export function nextTick<A extends unknown[]>(callback: (...args: A) => void, ...args: A): void {
  ticks.push(args.length === 0 ? (callback as Callback) : () => callback(...args));
  wake();
}

export function queueTask(callback: Callback): void {
  tasks.push(callback);
  wake();
}

/** Has the loop take a turn once the promise jobs have run. */
export function wake(): void {
  if (isAwake) return;
  isAwake = true;
  engine.setTimeout(turn, 0);
}

/** Like Node, this takes a rejection as unhandled when no promise job or tick is left that could add a handler. */
function turn(): void {
  const hasWork = ticks.length > 0 || nextTask < tasks.length || WASMCRON_REJECTED.size > 0;
  if (ticks.length === 0) {
    if (WASMCRON_REJECTED.size > 0) takeRejections();
    else if (nextTask < tasks.length) guarded(tasks[nextTask++]!);
  }
  while (ticks.length > 0) {
    const batch = ticks;
    ticks = [];
    batch.forEach(guarded);
  }
  if (nextTask * 2 >= tasks.length) [tasks, nextTask] = [tasks.slice(nextTask), 0];
  isAwake = false;
  // The promise jobs that follow any work may leave a rejection, and then nothing else may ever wake the loop.
  if (hasWork) wake();
}

/** What a callback throws fails the attempt, as it would end Node. */
export function guarded(callback: Callback): void {
  try {
    callback();
  } catch (error) {
    raise(error);
  }
}

function raise(error: unknown, promise?: Promise<unknown>): void {
  try {
    if (!uncaught.handle(error, promise)) uncaught.fail(error);
  } catch (second) {
    uncaught.fail(second);
  }
}

function takeRejections(): void {
  for (const promise of WASMCRON_REJECTED) promise.catch((error) => raise(error, promise));
}

/**
 * Calls back once the pollable that `subscribe` makes is ready. Returns a function that ends the wait, which must be
 * called before the pollable's parent is dropped.
 *
 * The engine waits only for pollables of its own, and knows each by its handle. So this sets a timer, drops the timer's
 * pollable, and subscribes: the canonical ABI hands out the handle that was freed last. The engine then takes the new
 * pollable for the timer's, waits for it with all the others, and drops it afterwards.
 */
export function whenReady(subscribe: () => Pollable, callback: Callback): Callback {
  const spare = subscribeDuration(0n) as Pollable & Record<symbol, number>;
  const key = Object.getOwnPropertySymbols(spare)[0]!;
  const handle = spare[key]!;
  spare[Symbol.dispose]();

  let isWanted = true;
  const timer = engine.setTimeout(() => queueTask(() => isWanted && callback()), 0);
  spare[key] = handle;
  spare[Symbol.dispose]();
  const pollable = subscribe() as typeof spare;
  if (pollable[key] !== handle) throw new Error("the engine cannot wait for input or output");

  return () => {
    isWanted = false;
    engine.clearTimeout(timer);
  };
}
