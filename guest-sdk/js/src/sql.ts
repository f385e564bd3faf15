import * as sql from "wasmcron:handler/sql@0.1.0";

import { call, kind, text } from "./calls.js";
import { Cursor } from "./sql-cursor.js";
import { type Parameter, toHost } from "./sql-values.js";

/**
 * Values by column. An integer is a `number`, or a `bigint` if that would lose digits. A decimal, a UUID or a date is a
 * string, a timestamp a `Date`, bytes a `Uint8Array`, an array an array, and JSON is parsed.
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

  /** All rows, as objects. It throws if two columns have one name. */
  query<R = Row>(statement: string, parameters: readonly Parameter[] = []): R[] {
    return Array.from(this.iterate<R>(statement, parameters));
  }

  /** All rows, each as an array of its values. */
  queryArrays<R = unknown[]>(statement: string, parameters: readonly Parameter[] = []): R[] {
    return Array.from(this.iterateArrays<R>(statement, parameters));
  }

  /** Like `query`, one row after another, for a result of any length. Other statements may run in between. */
  iterate<R = Row>(statement: string, parameters: readonly Parameter[] = []): Cursor<R> {
    const opened = call(() => sql.openCursor(...this.#request(statement, parameters)));
    const [columns] = opened;
    const cursor = new Cursor(opened, (values) => Object.fromEntries(columns.map((name, at) => [name, values[at]])) as R);
    if (new Set(columns).size === columns.length) return cursor;
    cursor.close();
    const twice = JSON.stringify(columns.find((name, at) => columns.indexOf(name) < at));
    throw new Error(`two columns are named ${twice}; rename one with AS, or use queryArrays or iterateArrays`);
  }

  /** Like `queryArrays`, one row after another. */
  iterateArrays<R = unknown[]>(statement: string, parameters: readonly Parameter[] = []): Cursor<R> {
    const opened = call(() => sql.openCursor(...this.#request(statement, parameters)));
    return new Cursor(opened, (values) => values as R);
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
