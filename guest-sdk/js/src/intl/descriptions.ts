// A constructor's arguments, as the description of a formatter that the host takes.

import { tagsOf } from "./locale.js";
import { defaults } from "./support.js";

type Options = Record<string, unknown>;
/** The options of a constructor, each with what converts its value. */
type Table = [name: string, convert: (value: unknown) => unknown][];

function table(strings: string, numbers = "", booleans = ""): Table {
  const each = (names: string, convert: (value: unknown) => unknown): Table =>
    (names.match(/\w+/g) ?? []).map((name) => [name, convert]);
  return [...each(`localeMatcher ${strings}`, String), ...each(numbers, Number), ...each(booleans, Boolean)];
}

const ROUNDING = "notation roundingMode roundingPriority trailingZeroDisplay";
const DIGITS = `minimumIntegerDigits minimumFractionDigits maximumFractionDigits minimumSignificantDigits
  maximumSignificantDigits roundingIncrement`;
const TABLES = {
  Collator: table("usage collation caseFirst sensitivity", "", "numeric ignorePunctuation"),
  DateTimeFormat: table(
    `calendar numberingSystem hourCycle timeZone weekday era year month day dayPeriod hour minute second timeZoneName
      formatMatcher dateStyle timeStyle`,
    "fractionalSecondDigits",
    "hour12",
  ),
  ListFormat: table("type style"),
  NumberFormat: table(
    `numberingSystem style currency currencyDisplay currencySign unit unitDisplay compactDisplay signDisplay ${ROUNDING}`,
    DIGITS,
  ).concat([["useGrouping", (value) => (value === true || !value ? Boolean(value) : String(value))]]),
  PluralRules: table(`type ${ROUNDING}`, DIGITS),
  RelativeTimeFormat: table("numberingSystem style numeric"),
};

export type Kind = keyof typeof TABLES;

function read(kind: Kind, given: unknown): Options {
  if (given === null) throw new TypeError(`the options of Intl.${kind} must be an object`);
  const options: Options = {};
  if (given === undefined) return options;
  for (const entry of TABLES[kind]) {
    const value = (given as Options)[entry[0]];
    if (value !== undefined) options[entry[0]] = entry[1](value);
  }
  return options;
}

function write(kind: Kind, locales: unknown, options: Options): string {
  return JSON.stringify({ kind, locales: [...tagsOf(locales), defaults.locale], options });
}

export function description(kind: Kind, locales: unknown, options: unknown): string {
  return write(kind, locales, read(kind, options));
}

const DATE = { year: "numeric", month: "numeric", day: "numeric" };
const TIME = { hour: "numeric", minute: "numeric", second: "numeric" };

/** `method` says which fields are shown if the options name none. */
export function dateDescription(method: "any" | "date" | "time" | "both", locales: unknown, given: unknown): string {
  const options = read("DateTimeFormat", given);
  const hasDate = options.weekday ?? options.year ?? options.month ?? options.day ?? options.dateStyle;
  const hasTime =
    options.dayPeriod ?? options.hour ?? options.minute ?? options.second ?? options.fractionalSecondDigits ?? options.timeStyle;
  if (method === "date" && options.timeStyle) throw new TypeError("toLocaleDateString takes no timeStyle");
  if (method === "time" && options.dateStyle) throw new TypeError("toLocaleTimeString takes no dateStyle");

  const hasNeither = hasDate === undefined && hasTime === undefined;
  if (method === "date" ? hasDate === undefined : hasNeither && method !== "time") Object.assign(options, DATE);
  if (method === "time" ? hasTime === undefined : hasNeither && method === "both") Object.assign(options, TIME);
  options.timeZone ??= defaults.timeZone;
  return write("DateTimeFormat", locales, options);
}
