// The WIT package, as the engine presents it. A function that returns a `result` throws its error.

declare module "wasmcron:handler/context@0.1.0" {
  export function job(): string;
  export function run(): string;
  export function slot(): string;
  export function slotUnixMs(): bigint;
  export function attempt(): number;
  export function fence(): bigint;
  export function shard(): number;
  export function shards(): number;
  export function host(): string;
  export function input(): string | undefined;
  export function stopping(): boolean;
  export function revision(): string;
  export function parameter(): string | undefined;
  export function key(): string | undefined;
  export function group(): string | undefined;
}

declare module "wasmcron:handler/log@0.1.0" {
  export function debug(message: string): void;
  export function info(message: string): void;
  export function warn(message: string): void;
  export function error(message: string): void;
}

declare module "wasmcron:handler/retry@0.1.0" {
  export function never(): void;
  export function after(milliseconds: bigint): void;
}

declare module "wasmcron:handler/checkpoint@0.1.0" {
  export function get(): Uint8Array | undefined;
  export function revision(): string | undefined;
  export function set(value: Uint8Array): void;
}

declare module "wasmcron:handler/state@0.1.0" {
  export function get(key: string): Uint8Array | undefined;
  export function set(key: string, value: Uint8Array): void;
  function remove(key: string): void;
  export { remove as delete };
}

declare module "wasmcron:handler/secrets@0.1.0" {
  export function get(name: string): string;
}

declare module "wasmcron:handler/sql@0.1.0" {
  export type Value =
    | { tag: "null" }
    | { tag: "boolean"; val: boolean }
    | { tag: "integer" | "timestamp"; val: bigint }
    | { tag: "real"; val: number }
    | { tag: "text" | "decimal" | "uuid" | "json"; val: string }
    | { tag: "bytes"; val: Uint8Array };
  export type Cell = Value | { tag: "date"; val: string } | { tag: "array"; val: [number, string] };
  export function openCursor(
    database: string,
    transaction: number,
    statement: string,
    values: Value[],
  ): [string[], Cell[], number];
  export function fetch(cursor: number): Cell[];
  export function closeCursor(cursor: number): void;
  export function execute(database: string, transaction: number, statement: string, values: Value[]): bigint;
  export function begin(database: string): number;
  export function once(database: string, step: string): number;
  export function commit(transaction: number): void;
  export function rollback(transaction: number): void;
}

declare module "wasmcron:handler/runs@0.1.0" {
  export function enqueueWith(
    job: string,
    input: string | undefined,
    atUnixMs: bigint | undefined,
    key: string | undefined,
    replace: boolean,
    group: string | undefined,
  ): string;
  export function cancel(job: string, key: string): void;
}

declare module "wasmcron:handler/schedules@0.1.0" {
  export type Entry = [string, string, string, string | undefined, boolean, bigint | undefined];
  export function set(job: string, key: string, schedule: string, timezone?: string, input?: string): void;
  export function get(job: string, key: string): Entry | undefined;
  export function page(job: string, prefix: string, after: string | undefined, limit: number): Entry[];
  export function pause(job: string, key: string): boolean;
  export function resume(job: string, key: string): boolean;
  function remove(job: string, key: string): boolean;
  export { remove as delete };
}

declare module "wasmcron:handler/progress@0.1.0" {
  export function report(done: bigint, failed: bigint, total?: bigint): void;
  export function more(): void;
}

declare module "wasi:cli/environment@0.2.10" {
  export function getEnvironment(): [string, string][];
  export function getArguments(): string[];
}
