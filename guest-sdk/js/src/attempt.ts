// The component's `run` export.

import { getEnvironment } from "wasi:cli/environment@0.2.10";
import * as log from "wasmcron:handler/log@0.1.0";
import * as retry from "wasmcron:handler/retry@0.1.0";

import { engine, queueTask, uncaught, wake } from "../runtime/loop.js";
import { Context } from "./context.js";
import { causes, describe, format, summarize } from "./describe.js";
import { NoRetry, RetryAfter } from "./errors.js";
import { configureLocale } from "./intl/index.js";

console.debug = (...values: unknown[]): void => log.debug(format(values));
console.log = console.info = (...values: unknown[]): void => log.info(format(values));
console.warn = (...values: unknown[]): void => log.warn(format(values));
console.error = (...values: unknown[]): void => log.error(format(values));

type Load = () => Promise<{ default: unknown }>;

const context = new Context();

/**
 * For the build. The engine makes each built-in when it is first used, and after this the snapshot holds those that
 * every attempt needs. There is no host yet, and so no environment and no timer.
 */
export async function rehearse(): Promise<void> {
  const { setTimeout } = engine;
  engine.setTimeout = (callback) => queueMicrotask(callback);
  await attempt(async () => ({ default: () => ({}) }), [["LANG", "C"]]);
  engine.setTimeout = setTimeout;
}

/**
 * The engine freezes whatever is evaluated before this call into the component. So the handler's module is loaded here:
 * its top level then sees each attempt's own clock and random numbers.
 */
export function attempt(load: Load, environment = getEnvironment()): Promise<string> {
  // The engine records a stack for each promise, which is much of an attempt's start, so few are made here.
  return new Promise((succeed, fail) => {
    uncaught.fail = (error) => {
      // Only a string becomes the `err` of a WIT result. Anything else traps.
      fail(report(error));
      uncaught.fail = () => {};
    };
    configureLocale(Object.fromEntries(environment));
    wake();
    void run(load, succeed);
  });
}

async function run(load: Load, succeed: (result: string) => void): Promise<void> {
  try {
    const handler = (await load()).default;
    if (typeof handler !== "function") throw new NoRetry("the handler's default export must be a function");
    const result: unknown = await handler(context);
    // Before it runs a task, the loop fails the attempt for any rejection that is left unhandled.
    queueTask(() => {
      try {
        succeed(finish(result));
      } catch (error) {
        uncaught.fail(error);
      }
    });
  } catch (error) {
    uncaught.fail(error);
  }
}

function finish(result: unknown): string {
  const { process } = globalThis as { process?: { exitCode?: unknown; emit?(event: string, status: number): void } };
  process?.emit?.("exit", Number(process.exitCode ?? 0));
  const status = process?.exitCode;
  if (Number(status ?? 0) !== 0) throw new Error(`the handler set process.exitCode to ${status}`);
  return typeof result === "string" ? result : (JSON.stringify(result, bigintAsText) ?? "");
}

/** Tells the host what the error means, and returns its message. */
function report(error: unknown): string {
  advise(error);
  if (error instanceof Error) log.error(describe(error));
  return summarize(error);
}

/** The outermost advice counts. */
function advise(error: unknown): void {
  const advice = causes(error).find((each) => each instanceof NoRetry || each instanceof RetryAfter);
  if (advice instanceof RetryAfter) {
    // An absent or unreadable Retry-After header makes NaN. Then the job's backoff applies.
    const wait = Math.ceil(Math.min(Math.max(advice.milliseconds, 0), Number.MAX_SAFE_INTEGER));
    if (!Number.isNaN(wait)) retry.after(BigInt(wait));
  } else if (advice) {
    retry.never();
  }
}

function bigintAsText(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? value.toString() : value;
}
