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

/** `process` puts its listeners in `handle`, which returns whether one took the error. */
export const uncaught = { handle: (_error: unknown): boolean => false, ...Promise.withResolvers<never>() };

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

function wake(): void {
  if (isAwake) return;
  isAwake = true;
  engine.setTimeout(turn, 0);
}

function turn(): void {
  if (ticks.length === 0 && nextTask < tasks.length) guarded(tasks[nextTask++]!);
  while (ticks.length > 0) {
    const batch = ticks;
    ticks = [];
    batch.forEach(guarded);
  }
  if (nextTask * 2 >= tasks.length) [tasks, nextTask] = [tasks.slice(nextTask), 0];
  isAwake = false;
  if (tasks.length > 0) wake();
}

/** What a callback throws fails the attempt, as it would end Node. */
export function guarded(callback: Callback): void {
  try {
    callback();
  } catch (error) {
    try {
      if (!uncaught.handle(error)) uncaught.reject(error);
    } catch (second) {
      uncaught.reject(second);
    }
  }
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
