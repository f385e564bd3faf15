import * as sql from "wasmcron:handler/sql@0.1.0";

import { call } from "./calls.js";
import { Cells } from "./sql-values.js";

const NO_CURSOR = 0;

/** The rows of a result, of which it holds a few at a time. It can be read once, and leaving a loop over it closes it. */
export class Cursor<R> implements IterableIterator<R> {
  /** The columns' names, in order. */
  readonly columns: readonly string[];
  readonly #toRow: (values: unknown[]) => R;
  #cells: Cells;
  #number: number;

  constructor([columns, cells, number]: [string[], sql.Cell[], number], toRow: (values: unknown[]) => R) {
    this.columns = Array.from(columns);
    this.#toRow = toRow;
    this.#cells = new Cells(cells);
    this.#number = number;
  }

  next(): IteratorResult<R, undefined> {
    if (this.#cells.isEmpty && this.#number !== NO_CURSOR) {
      this.#cells = new Cells(call(() => sql.fetch(this.#number)));
    }
    if (this.#cells.isEmpty) return this.return();
    return { done: false, value: this.#toRow(this.#cells.take(this.columns.length)) };
  }

  return(): IteratorReturnResult<undefined> {
    this.close();
    return { done: true, value: undefined };
  }

  /** Stops the statement, if that is still running. */
  close(): void {
    if (this.#number !== NO_CURSOR) sql.closeCursor(this.#number);
    this.#cells = new Cells([]);
    this.#number = NO_CURSOR;
  }

  [Symbol.iterator](): this {
    return this;
  }
}
