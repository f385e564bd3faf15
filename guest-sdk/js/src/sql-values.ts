import type * as sql from "wasmcron:handler/sql@0.1.0";

import { kind, own } from "./calls.js";

/**
 * Send a decimal, a UUID or a date as a string. An array is sent as one where Postgres expects an array. Elsewhere it is
 * JSON, as is any other object.
 */
export type Parameter = null | boolean | number | bigint | string | Uint8Array | Date | object;

export function toHost(value: Parameter, index: number): sql.Value {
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
      if (Array.isArray(value)) return { tag: "json", val: elementJson(value, refuse) };
      if (!(value instanceof Date)) return { tag: "json", val: exactJson(value) };
      if (Number.isNaN(value.getTime())) return refuse("is an invalid Date");
      return { tag: "timestamp", val: BigInt(value.getTime()) * 1000n };
    default:
      return refuse(`is ${kind(value)}; use null for NULL`);
  }
}

/** As `JSON.stringify`, but it also spells a bigint and bytes, and does not turn a number or a date into null. */
function elementJson(value: unknown, refuse: (why: string) => never): string {
  if (Array.isArray(value)) return `[${Array.from(value, (element) => elementJson(element, refuse)).join(",")}]`;
  if (typeof value === "bigint") return `${value}`;
  if (value instanceof Uint8Array) {
    return `"\\\\x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}"`;
  }
  if ((typeof value === "number" || value instanceof Date) && !Number.isFinite(Number(value))) {
    return refuse(`holds ${String(value)}; use null for NULL`);
  }
  return exactJson(value) ?? "null";
}

/** As `JSON.stringify`, but a bigint becomes a number with all its digits. */
function exactJson(value: unknown): string {
  const json = JSON as typeof JSON & { rawJSON(text: string): unknown };
  return json.stringify(value, (_key, each: unknown) => (typeof each === "bigint" ? json.rawJSON(`${each}`) : each));
}

/** As `JSON.parse`, but an integer beyond 2^53 becomes a bigint, as it does in a column of its own. */
function parseExactly(text: string): unknown {
  // A reviver is slow, and no such integer has fewer digits.
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, each: unknown, context?: { source?: string }) => {
    const source = context?.source ?? "";
    return /^-?\d+$/.test(source) && !Number.isSafeInteger(each) ? BigInt(source) : each;
  });
}

/** The cells of whole rows, as the host sent them. */
export class Cells {
  readonly #cells: sql.Cell[];
  #next = 0;

  constructor(cells: sql.Cell[]) {
    this.#cells = cells;
  }

  get isEmpty(): boolean {
    return this.#next === this.#cells.length;
  }

  /** The next values. An array's elements follow it among the cells. */
  take(count: number): unknown[] {
    const values: unknown[] = [];
    while (values.length < count) {
      const cell = this.#cells[this.#next++]!;
      values.push(cell.tag === "array" ? this.take(cell.val[0]) : fromHost(cell));
    }
    return values;
  }
}

function fromHost(value: sql.Cell): unknown {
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
      return parseExactly(value.val);
    default:
      return value.val;
  }
}
