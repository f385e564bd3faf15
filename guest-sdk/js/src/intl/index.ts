// Gives the engine `Intl`, the methods that take a locale, and local time. Importing this calls nothing in the host.

import * as host from "wasmcron:handler/intl@0.1.0";

import { Collator, DateTimeFormat, ListFormat, NumberFormat, PluralRules, RelativeTimeFormat } from "./formatters.js";
import { installDateTexts, installLocalTime } from "./local-time.js";
import { getCanonicalLocales, Locale } from "./locale.js";
import { installMethods } from "./methods.js";
import { ask, defaults, define, unsupported } from "./support.js";

/** The oldest constructors also work without `new`. */
function callable<T extends new (...values: unknown[]) => object>(Class: T): T {
  const proxy = new Proxy(Class, { apply: (_, __, values) => new Class(...values) });
  define(Class.prototype, { constructor: proxy });
  return proxy;
}

function supportedValuesOf(key: unknown): string[] {
  return key === "timeZone" ? ask(host.timeZones) : unsupported(`supportedValuesOf("${key}")`, 'it has only "timeZone"');
}

const intl = Object.defineProperty({}, Symbol.toStringTag, { value: "Intl" });
define(intl, {
  Collator: callable(Collator),
  DateTimeFormat: callable(DateTimeFormat),
  NumberFormat: callable(NumberFormat),
  ListFormat,
  Locale,
  PluralRules,
  RelativeTimeFormat,
  getCanonicalLocales,
  supportedValuesOf,
});
define(globalThis, { Intl: intl });
installMethods();
installDateTexts();

/** Takes the default locale and zone from an attempt's environment, as Node does. */
export function configureLocale(env: Record<string, string | undefined>): void {
  const posix = env.LC_ALL || env.LC_MESSAGES || env.LANG;
  const tag = posix && /^[a-z]{2,3}(?:[_-][A-Z]{2})?(?=$|[.@])/.exec(posix)?.[0];
  if (tag) defaults.locale = tag.replace("_", "-");
  setTimeZone(env.TZ);
}

/** A zone that does not exist throws when local time is first used. */
export function setTimeZone(name: string | undefined): void {
  defaults.timeZone = name?.replace(/^:/, "") || "UTC";
  if (defaults.timeZone !== "UTC") installLocalTime();
}
