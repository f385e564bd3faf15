// The constructors of `Intl`. The host does their work.

import * as host from "wasmcron:handler/intl@0.1.0";

import { dateDescription, description } from "./descriptions.js";
import { supportedLocalesOf } from "./locale.js";
import { ask, unsupported } from "./support.js";

type Part = { type: string; value: string };

const DECIMAL = /^\s*(?:\+|(-))?(\d+)(\.\d+)?(e[+-]?\d+)?\s*$/i;

export const format = (formatter: string, value: string): string => ask(() => host.format(formatter, value));
const parts = (formatter: string, value: string): Part[] => JSON.parse(ask(() => host.formatToParts(formatter, value)));

export function compare(collator: string, left: unknown, right: unknown): number {
  return ask(() => host.compare(collator, `${left}`, `${right}`));
}

/** A `bigint` or a string of digits keeps all its digits. */
export function numberText(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "string" && DECIMAL.test(value)) return value.replace(DECIMAL, "$1$2$3$4").toLowerCase();
  const number = Number(value);
  return Object.is(number, -0) ? "-0" : String(number);
}

const dateText = (date: unknown): string => String(Math.trunc(date === undefined ? Date.now() : +(date as number)));
const spanText = (count: unknown, unit: unknown): string => `${numberText(+(count as number))} ${unit}`;
const noRanges = (method: string): never => unsupported(method, "take each end by itself");

function listText(list: Iterable<unknown> = []): string {
  const items = [...list];
  if (items.some((item) => typeof item !== "string")) throw new TypeError("a list's items must be strings");
  return JSON.stringify(items);
}

/** Apart from the objects, which show no properties of their own on Node. */
const descriptions = new WeakMap<Formatter, string>();
const of = (formatter: Formatter): string => descriptions.get(formatter) as string;

class Formatter {
  readonly #resolved: string;

  constructor(description: string) {
    this.#resolved = ask(() => host.resolve(description));
    descriptions.set(this, description);
  }

  static supportedLocalesOf(locales: unknown): string[] {
    return supportedLocalesOf(locales);
  }

  resolvedOptions(): object {
    return Object.fromEntries(JSON.parse(this.#resolved));
  }

  get [Symbol.toStringTag](): string | undefined {
    return descriptions.has(this) ? `Intl.${JSON.parse(of(this)).kind}` : undefined;
  }
}

export class Collator extends Formatter {
  #compare?: (left: unknown, right: unknown) => number;

  constructor(locales?: unknown, options?: unknown) {
    super(description("Collator", locales, options));
  }
  get compare(): (left: unknown, right: unknown) => number {
    return (this.#compare ??= compare.bind(undefined, of(this)));
  }
}

export class DateTimeFormat extends Formatter {
  #format?: (date?: unknown) => string;

  constructor(locales?: unknown, options?: unknown) {
    super(dateDescription("any", locales, options));
  }
  get format(): (date?: unknown) => string {
    return (this.#format ??= (date) => format(of(this), dateText(date)));
  }
  formatToParts(date?: unknown): Part[] {
    return parts(of(this), dateText(date));
  }
  formatRange(): never {
    return noRanges("formatRange");
  }
  formatRangeToParts(): never {
    return noRanges("formatRangeToParts");
  }
}

export class ListFormat extends Formatter {
  constructor(locales?: unknown, options?: unknown) {
    super(description("ListFormat", locales, options));
  }
  format(list?: Iterable<unknown>): string {
    return format(of(this), listText(list));
  }
  formatToParts(list?: Iterable<unknown>): Part[] {
    return parts(of(this), listText(list));
  }
}

export class NumberFormat extends Formatter {
  #format?: (number?: unknown) => string;

  constructor(locales?: unknown, options?: unknown) {
    super(description("NumberFormat", locales, options));
  }
  get format(): (number?: unknown) => string {
    return (this.#format ??= (number) => format(of(this), numberText(number)));
  }
  formatToParts(number?: unknown): Part[] {
    return parts(of(this), numberText(number));
  }
  formatRange(): never {
    return noRanges("formatRange");
  }
  formatRangeToParts(): never {
    return noRanges("formatRangeToParts");
  }
}

export class PluralRules extends Formatter {
  constructor(locales?: unknown, options?: unknown) {
    super(description("PluralRules", locales, options));
  }
  select(number: unknown): string {
    return format(of(this), numberText(+(number as number)));
  }
  selectRange(): never {
    return noRanges("selectRange");
  }
}

export class RelativeTimeFormat extends Formatter {
  constructor(locales?: unknown, options?: unknown) {
    super(description("RelativeTimeFormat", locales, options));
  }
  format(count: unknown, unit: unknown): string {
    return format(of(this), spanText(count, unit));
  }
  formatToParts(count: unknown, unit: unknown): Part[] {
    return parts(of(this), spanText(count, unit));
  }
}
