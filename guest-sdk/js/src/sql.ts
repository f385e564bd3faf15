import * as sql from "wasmcron:handler/sql@0.1.0";

import { call, kind, own, text } from "./calls.js";

/** Any other object, and an array, is sent as JSON. Send a decimal or a UUID as a string. */
export type Parameter = null | boolean | number | bigint | string | Uint8Array | Date | object;

/**
 * Values by column. An integer is a `number`, or a `bigint` if that would lose digits. A decimal or a UUID is a string,
 * a timestamp a `Date`, bytes a `Uint8Array`, and JSON is parsed.
 */
export type Row = Record<string, unknown>;

const NO_TRANSACTION = 0;

/** One statement a call, with the database's own placeholders: `$1` on Postgres, `?` on MySQL, either on SQLite. */
export class Statements {
  readonly #database: string;
  readonly #transaction: number;

  constructor(database: string, transaction: number) {
    this.#database = database;
    this.#transaction = transaction;
  }

  query<R = Row>(statement: string, parameters: readonly Parameter[] = []): R[] {
    const [columns, values] = call(() => sql.query(...this.#request(statement, parameters)));
    const rows: R[] = [];
    for (let first = 0; first < values.length; first += columns.length) {
      rows.push(Object.fromEntries(columns.map((name, index) => [name, fromHost(values[first + index]!)])) as R);
    }
    return rows;
  }

  /** Returns how many rows the statement inserted, updated or deleted. */
  execute(statement: string, parameters: readonly Parameter[] = []): number {
    return Number(call(() => sql.execute(...this.#request(statement, parameters))));
  }

  #request(statement: string, parameters: readonly Parameter[]): [string, number, string, sql.Value[]] {
    if (!Array.isArray(parameters)) throw new TypeError(`parameters must be in an array, not ${kind(parameters)}`);
    return [this.#database, this.#transaction, text(statement, "a statement"), Array.from(parameters, toHost)];
  }
}

/** Outside a transaction, each statement commits by itself. */
export class Database extends Statements {
  readonly #name: string;

  constructor(name: string) {
    super(name, NO_TRANSACTION);
    this.#name = name;
  }

  /** Commits when `body` returns, and rolls back if it throws. If `body` is async, await the result. */
  transaction<T>(body: (tx: Statements) => T): T {
    const transaction = call(() => sql.begin(this.#name));
    return this.#complete(transaction, body);
  }

  /**
   * A transaction that commits at most once in a run, however many attempts that takes.
   * Returns false, and does not call `body`, if the step is already committed. If `body` is async, await the result.
   */
  once(step: string, body: (tx: Statements) => PromiseLike<unknown>): Promise<true> | false;
  once(step: string, body: (tx: Statements) => unknown): boolean;
  once(step: string, body: (tx: Statements) => unknown): Promise<true> | boolean {
    const transaction = call(() => sql.once(this.#name, text(step, "a step")));
    if (transaction === NO_TRANSACTION) return false;
    const result = this.#complete(transaction, body);
    return result instanceof Promise ? result.then(() => true as const) : true;
  }

  #complete<T>(transaction: number, body: (tx: Statements) => T): T {
    const commit = <V>(value: V): V => {
      call(() => sql.commit(transaction));
      return value;
    };
    const rollBack = (error: unknown): never => {
      sql.rollback(transaction);
      throw error;
    };
    try {
      const result = body(new Statements(this.#name, transaction));
      const isAsync = typeof (result as PromiseLike<unknown> | undefined)?.then === "function";
      return isAsync ? (Promise.resolve(result).then(commit, rollBack) as T) : commit(result);
    } catch (error) {
      return rollBack(error);
    }
  }
}

function toHost(value: Parameter, index: number): sql.Value {
  const refuse = (why: string): never => {
    throw new TypeError(`parameter ${index + 1} ${why}`);
  };
  switch (typeof value) {
    case "boolean":
      return { tag: "boolean", val: value };
    case "string":
      return { tag: "text", val: value };
    case "number":
      return Number.isSafeInteger(value) ? { tag: "integer", val: BigInt(value) } : { tag: "real", val: value };
    case "bigint":
      return BigInt.asIntN(64, value) === value ? { tag: "integer", val: value } : { tag: "decimal", val: `${value}` };
    case "object":
      if (value === null) return { tag: "null" };
      if (value instanceof ArrayBuffer) return { tag: "bytes", val: new Uint8Array(value) };
      if (ArrayBuffer.isView(value)) {
        return { tag: "bytes", val: new Uint8Array(value.buffer, value.byteOffset, value.byteLength) };
      }
      if (value instanceof Promise) return refuse("is a promise; await it");
      if (!(value instanceof Date)) return { tag: "json", val: JSON.stringify(value) };
      if (Number.isNaN(value.getTime())) return refuse("is an invalid Date");
      return { tag: "timestamp", val: BigInt(value.getTime()) * 1000n };
    default:
      return refuse(`is ${kind(value)}; use null for NULL`);
  }
}

function fromHost(value: sql.Value): unknown {
  switch (value.tag) {
    case "null":
      return null;
    case "integer": {
      const exact = BigInt.asIntN(64, value.val);
      return Number.isSafeInteger(Number(exact)) ? Number(exact) : exact;
    }
    case "timestamp": {
      const micros = BigInt.asIntN(64, value.val);
      return new Date(Number(micros / 1000n) - Number(micros % 1000n < 0n));
    }
    case "bytes":
      return own(value.val);
    case "json":
      return JSON.parse(value.val);
    default:
      return value.val;
  }
}
