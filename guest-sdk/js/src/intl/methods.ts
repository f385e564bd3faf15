// The methods of strings, numbers, dates and arrays that take a locale, and `normalize`.

import * as host from "wasmcron:handler/intl@0.1.0";

import { dateDescription, description } from "./descriptions.js";
import { compare, format, numberText } from "./formatters.js";
import { tagsOf } from "./locale.js";
import { ask, defaults, define } from "./support.js";

const { getTime } = Date.prototype;

/** Half of a surrogate pair cannot cross to the host, so it stays where it is. */
function convert(value: unknown, hostFunction: (text: string, how: string) => string, how: string): string {
  const converted = (text: string): string => ask(() => hostFunction(text, how));
  const text = `${value}`;
  return /[\ud800-\udfff]/u.test(text) ? text.replace(/[^\ud800-\udfff]+/gu, converted) : converted(text);
}

function dateToText(date: Date, method: "date" | "time" | "both", locales: unknown, options: unknown): string {
  const time = getTime.call(date);
  return Number.isNaN(time) ? "Invalid Date" : format(dateDescription(method, locales, options), String(time));
}

const ofNumbers = {
  toLocaleString(this: number | bigint, locales?: unknown, options?: unknown): string {
    return format(description("NumberFormat", locales, options), numberText(this.valueOf()));
  },
};

const ofLists = {
  toLocaleString(this: ArrayLike<number | null | undefined>, locales?: string, options?: object): string {
    return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join(",");
  },
};

export function installMethods(): void {
  define(Number.prototype, ofNumbers);
  define(BigInt.prototype, ofNumbers);
  define(Array.prototype, ofLists);
  define(Object.getPrototypeOf(Uint8Array.prototype), ofLists);
  define(Date.prototype, {
    toLocaleString(this: Date, locales?: unknown, options?: unknown): string {
      return dateToText(this, "both", locales, options);
    },
    toLocaleDateString(this: Date, locales?: unknown, options?: unknown): string {
      return dateToText(this, "date", locales, options);
    },
    toLocaleTimeString(this: Date, locales?: unknown, options?: unknown): string {
      return dateToText(this, "time", locales, options);
    },
  });
  define(String.prototype, {
    localeCompare(this: string, other: unknown, locales?: unknown, options?: unknown): number {
      return compare(description("Collator", locales, options), this, other);
    },
    normalize(this: string, form: unknown = "NFC"): string {
      return convert(this, host.normalize, String(form));
    },
    toLocaleUpperCase(this: string, locales?: unknown): string {
      return convert(this, host.uppercase, tagsOf(locales)[0] ?? defaults.locale);
    },
    toLocaleLowerCase(this: string, locales?: unknown): string {
      return convert(this, host.lowercase, tagsOf(locales)[0] ?? defaults.locale);
    },
  });
}
