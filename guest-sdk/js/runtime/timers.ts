// Timers as Node has them. All share one timer of the engine, since each of those counts as an open resource.

import { wrongType } from "./errors.js";
import { engine, queueTask } from "./loop.js";

type Callback = (...args: any[]) => void;

const MAX_DELAY = 2 ** 31 - 1;

/** The soonest is last. */
const waiting: Timeout[] = [];
/** The timers whose number someone has asked for. */
const numbered = new Map<number, Timeout>();
let lastNumber = 0;
let alarm: { due: number; timer: unknown } | undefined;

/** An attempt ends when its handler returns, so whether a timer is referenced changes nothing. */
class Handle {
  #isReferenced = true;

  ref(): this {
    this.#isReferenced = true;
    return this;
  }

  unref(): this {
    this.#isReferenced = false;
    return this;
  }

  hasRef(): boolean {
    return this.#isReferenced;
  }
}

export class Timeout extends Handle {
  due = 0;
  #number = ++lastNumber;
  #isClosed = false;
  #run: () => void;
  #delay: number;

  constructor(callback: Callback, delay: unknown, args: unknown[], repeats: boolean) {
    super();
    if (typeof callback !== "function") throw wrongType("callback", "of type function");
    this.#delay = Number(delay) >= 1 && Number(delay) <= MAX_DELAY ? Math.trunc(Number(delay)) : 1;
    this.#run = () => {
      if (repeats) this.refresh();
      else numbered.delete(this.#number);
      callback.apply(this, args);
    };
    this.refresh();
  }

  refresh(): this {
    if (this.#isClosed) return this;
    this.#remove();
    this.due = performance.now() + this.#delay;
    waiting.splice(placeOf(this.due), 0, this);
    setAlarm();
    return this;
  }

  close(): this {
    this.#isClosed = true;
    this.#remove();
    numbered.delete(this.#number);
    // With no timer left, the engine can tell when a handler waits for nothing.
    if (waiting.length === 0) clearAlarm();
    return this;
  }

  /** An earlier callback may still close or refresh it. */
  expire(): void {
    const due = this.due;
    queueTask(() => !this.#isClosed && this.due === due && this.#run());
  }

  [Symbol.toPrimitive](): number {
    numbered.set(this.#number, this);
    return this.#number;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #remove(): void {
    for (let at = placeOf(this.due); waiting[at]?.due === this.due; at++) {
      if (waiting[at] === this) waiting.splice(at, 1);
    }
  }
}

/** The first place whose timer is due then or sooner. */
function placeOf(due: number): number {
  let [low, high] = [0, waiting.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (waiting[middle]!.due > due) low = middle + 1;
    else high = middle;
  }
  return low;
}

function setAlarm(): void {
  const due = waiting.at(-1)?.due;
  if (due === undefined || (alarm && alarm.due <= due)) return;
  clearAlarm();
  alarm = { due, timer: engine.setTimeout(ring, Math.ceil(due - performance.now())) };
}

function clearAlarm(): void {
  if (alarm) engine.clearTimeout(alarm.timer);
  alarm = undefined;
}

function ring(): void {
  alarm = undefined;
  for (const now = performance.now(); waiting.length > 0 && waiting.at(-1)!.due <= now;) waiting.pop()!.expire();
  setAlarm();
}

class Immediate extends Handle {
  isCleared = false;
}

export function setTimeout(callback: Callback, delay?: unknown, ...args: unknown[]): Timeout {
  return new Timeout(callback, delay, args, false);
}

export function setInterval(callback: Callback, delay?: unknown, ...args: unknown[]): Timeout {
  return new Timeout(callback, delay, args, true);
}

export function clearTimeout(timer: unknown): void {
  (timer instanceof Timeout ? timer : numbered.get(Number(timer)))?.close();
}

export function setImmediate(callback: Callback, ...args: unknown[]): Immediate {
  if (typeof callback !== "function") throw wrongType("callback", "of type function");
  const immediate = new Immediate();
  queueTask(() => immediate.isCleared || callback.apply(immediate, args));
  return immediate;
}

export function clearImmediate(immediate: unknown): void {
  if (immediate instanceof Immediate) immediate.isCleared = true;
}

export const clearInterval = clearTimeout;

const promisified = Symbol.for("nodejs.util.promisify.custom");
Object.assign(setTimeout, {
  [promisified]: (delay: number, value: unknown) => new Promise((done) => setTimeout(done, delay, value)),
});
Object.assign(setImmediate, { [promisified]: (value: unknown) => new Promise((done) => setImmediate(done, value)) });
