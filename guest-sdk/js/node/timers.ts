// `node:timers`, with `node:timers/promises`.

import { abortError } from "../runtime/errors.js";
import {
  clearImmediate,
  clearInterval,
  clearTimeout,
  setImmediate,
  setInterval,
  setTimeout,
} from "../runtime/timers.js";

type Options = { signal?: AbortSignal };

function wait<T>(start: (done: () => void) => unknown, value: T, { signal }: Options): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return reject(abortError(signal.reason));
    const abort = (): void => {
      clearTimeout(timer);
      reject(abortError(signal?.reason));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    signal?.addEventListener("abort", abort);
  });
}

const sleep = <T>(delay?: number, value?: T, options: Options = {}): Promise<T | undefined> =>
  wait((done) => setTimeout(done, delay), value, options);
const pause = <T>(value?: T, options: Options = {}): Promise<T | undefined> => wait(setImmediate, value, options);

async function* repeat<T>(delay = 1, value?: T, options?: Options): AsyncGenerator<T | undefined> {
  for (let due = performance.now() + delay; ; due += delay)
    yield await sleep(Math.ceil(due - performance.now()), value, options);
}

const scheduler = {
  wait: (delay: number, options?: Options) => sleep(delay, undefined, options),
  yield: () => pause(),
};
const promises = { setTimeout: sleep, setImmediate: pause, setInterval: repeat, scheduler };

export default { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate, promises };
