/**
 * Write wasmcron handlers in JavaScript or TypeScript.
 *
 * ```ts
 * import type { Context, Defaults } from "wasmcron";
 *
 * export const defaults: Defaults = { schedule: "0 9 * * mon-fri" };
 *
 * export default async function (ctx: Context): Promise<string> {
 *   const response = await fetch("https://api.example.com/orders");
 *   console.info("reporting on", ctx.slot);
 *   return `${(await response.json()).length} orders`;
 * }
 * ```
 *
 * Nothing here calls the host when it is imported, so a handler's logic can have ordinary unit tests.
 */

export type { Context, EnqueueOptions, Progress } from "./context.js";
export type { Defaults } from "./defaults.js";
export type { ListOptions, Schedule, ScheduleOptions, Schedules } from "./schedules.js";
export type { Database, Row, Statements } from "./sql.js";
export type { Cursor } from "./sql-cursor.js";
export type { Parameter } from "./sql-values.js";
export type { Checkpoint, State } from "./storage.js";
export { NoRetry, RetryAfter } from "./errors.js";
