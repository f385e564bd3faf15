// Language tags: `Intl.Locale`, and the lists of locales that constructors take.

import * as host from "wasmcron:handler/intl@0.1.0";

import { ask } from "./support.js";

interface Description {
  tag: string;
  maximal: string;
  minimal: string;
  supported: boolean;
  firstDay: number;
  weekend: number[];
  minimalDays: number;
  direction: string;
}

/** Options of `Intl.Locale` that become keywords of the tag, and the values that they allow. */
const KEYWORDS: [option: string, key: string, allowed: RegExp][] = [
  ["calendar", "ca", /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i],
  ["collation", "co", /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i],
  ["firstDayOfWeek", "fw", /^(mon|tue|wed|thu|fri|sat|sun)$/],
  ["hourCycle", "hc", /^h(11|12|23|24)$/],
  ["caseFirst", "kf", /^(upper|lower|false)$/],
  ["numeric", "kn", /^/],
  ["numberingSystem", "nu", /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i],
];
/** The parts of a canonical tag. Its other extensions stand before and after the Unicode one. */
const TAG =
  /^(?<language>[a-z]+)(?:-(?<script>[A-Z][a-z]{3}))?(?:-(?<region>[A-Z]{2}|\d{3})\b)?(?:-(?<variants>\w{4,8}(?:-\w{4,8})*))?(?<before>(?:-[\da-t](?:-\w{2,8})+)*)(?:-u(?<unicode>(?:-\w{2,8})+))?(?<after>.*)$/;

const describe = (tag: string): Description => JSON.parse(ask(() => host.describeLocale(tag)));
const split = (tag: string): Record<string, string | undefined> => TAG.exec(tag)?.groups ?? {};
const keyword = (key: string): RegExp => new RegExp(`-${key}\\b((?:-\\w{3,8})*)`);

/** The tags as they were given. The host checks them. */
export function tagsOf(locales: unknown): string[] {
  if (locales === undefined) return [];
  if (typeof locales === "string" || locales instanceof Locale) return [String(locales)];
  if (locales === null) throw new TypeError("locales must be a language tag, or a list of them");
  return Array.from(locales as ArrayLike<unknown>, tagOf);
}

function tagOf(locale: unknown): string {
  if (typeof locale === "string" || (typeof locale === "object" && locale !== null)) return String(locale);
  throw new TypeError("a locale must be a string or an Intl.Locale");
}

export function getCanonicalLocales(locales: unknown): string[] {
  return [...new Set(tagsOf(locales).map((tag) => describe(tag).tag))];
}

export function supportedLocalesOf(locales: unknown): string[] {
  return getCanonicalLocales(locales).filter((tag) => describe(tag).supported);
}

function withOptions(tag: string, options: Record<string, unknown>): string {
  const given = (name: string, allowed: RegExp): string | undefined => {
    if (options[name] === undefined) return undefined;
    const value = String(name === "numeric" ? Boolean(options[name]) : options[name]);
    if (!allowed.test(value)) throw new RangeError(`"${value}" is no valid ${name} for a locale`);
    return value;
  };
  const parts = split(tag);
  const base = [
    given("language", /^[a-z]{2,3}$/i) ?? parts.language,
    given("script", /^[a-z]{4}$/i) ?? parts.script,
    given("region", /^([a-z]{2}|\d{3})$/i) ?? parts.region,
    given("variants", /^[a-z\d]{4,8}(-[a-z\d]{4,8})*$/i) ?? parts.variants,
  ];
  let unicode = parts.unicode ?? "";
  for (const [option, key, allowed] of KEYWORDS) {
    const value = given(option, allowed);
    if (value !== undefined) unicode = `${unicode.replace(keyword(key), "")}-${key}-${value}`;
  }
  return `${base.filter(Boolean).join("-")}${parts.before}${unicode && `-u${unicode}`}${parts.after}`;
}

export class Locale {
  readonly #description: Description;

  constructor(tag: unknown, options?: Record<string, unknown>) {
    const description = describe(tagOf(tag));
    this.#description = options === undefined ? description : describe(withOptions(description.tag, options));
  }

  get #parts(): Record<string, string | undefined> {
    return split(this.#description.tag);
  }

  #keyword(key: string): string | undefined {
    return keyword(key).exec(this.#parts.unicode ?? "")?.[1]?.slice(1);
  }

  get baseName(): string {
    return [this.language, this.script, this.region, this.variants].filter(Boolean).join("-");
  }
  get language(): string | undefined {
    return this.#parts.language;
  }
  get script(): string | undefined {
    return this.#parts.script;
  }
  get region(): string | undefined {
    return this.#parts.region;
  }
  get variants(): string | undefined {
    return this.#parts.variants;
  }
  get calendar(): string | undefined {
    return this.#keyword("ca");
  }
  get collation(): string | undefined {
    return this.#keyword("co");
  }
  get firstDayOfWeek(): string | undefined {
    return this.#keyword("fw");
  }
  get hourCycle(): string | undefined {
    return this.#keyword("hc");
  }
  get caseFirst(): string | undefined {
    return this.#keyword("kf");
  }
  get numeric(): boolean {
    return this.#keyword("kn") === "";
  }
  get numberingSystem(): string | undefined {
    return this.#keyword("nu");
  }
  get weekInfo(): object {
    return this.getWeekInfo();
  }
  get textInfo(): object {
    return this.getTextInfo();
  }
  get [Symbol.toStringTag](): string {
    return "Intl.Locale";
  }

  getWeekInfo(): object {
    const { firstDay, weekend, minimalDays } = this.#description;
    return { firstDay, weekend: [...weekend], minimalDays };
  }
  getTextInfo(): object {
    return { direction: this.#description.direction };
  }
  maximize(): Locale {
    return new Locale(this.#description.maximal);
  }
  minimize(): Locale {
    return new Locale(this.#description.minimal);
  }
  toString(): string {
    return this.#description.tag;
  }
}
