// The component's `run` export.

import * as log from "wasmcron:handler/log@0.1.0";
import * as retry from "wasmcron:handler/retry@0.1.0";

import { uncaught } from "../runtime/loop.js";
import { Context } from "./context.js";
import { causes, describe, format, summarize } from "./describe.js";
import { NoRetry, RetryAfter } from "./errors.js";
import { configureLocale } from "./intl/index.js";

console.debug = (...values: unknown[]): void => log.debug(format(values));
console.log = console.info = (...values: unknown[]): void => log.info(format(values));
console.warn = (...values: unknown[]): void => log.warn(format(values));
console.error = (...values: unknown[]): void => log.error(format(values));

/**
 * The engine freezes whatever is evaluated before this call into the component. So the handler's module is loaded here:
 * its top level then sees each attempt's own clock and random numbers.
 */
export async function attempt(load: () => Promise<{ default: unknown }>): Promise<string> {
  try {
    const result = await Promise.race([run(load), uncaught.promise]);
    return typeof result === "string" ? result : (JSON.stringify(result, bigintAsText) ?? "");
  } catch (error) {
    advise(error);
    if (error instanceof Error) log.error(describe(error));
    // Only a string becomes the `err` of a WIT result. Anything else traps.
    throw summarize(error);
  }
}

async function run(load: () => Promise<{ default: unknown }>): Promise<unknown> {
  const context = new Context();
  configureLocale(context.env);
  const handler = (await load()).default;
  if (typeof handler !== "function") throw new NoRetry("the handler's default export must be a function");
  const result: unknown = await handler(context);
  const { process } = globalThis as { process?: { exitCode?: unknown; emit?(event: string, status: number): void } };
  process?.emit?.("exit", Number(process.exitCode ?? 0));
  const status = process?.exitCode;
  if (Number(status ?? 0) !== 0) throw new Error(`the handler set process.exitCode to ${status}`);
  return result;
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
