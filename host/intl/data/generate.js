// Writes locales.txt, the facts from the Unicode CLDR that ICU4X lacks, or has in another form than Node. To update it, in an empty directory:
//
//   npm install cldr-{core,dates-full,numbers-full}@48.0.0 cldr-bcp47@48
//   node PATH/TO/generate.js > PATH/TO/locales.txt
//
// A line has a locale, a space, and a JSON object with what differs from the locale that its `parent` names.

const { existsSync, readFileSync } = require("node:fs");

/** @typedef {Record<string, string>} Facts */

/** @type {(path: string) => any} */
const read = (path) => JSON.parse(readFileSync(`node_modules/cldr-${path}.json`, "utf8"));
/** @type {(name: string) => any} */
const supplemental = (name) => read(`core/supplemental/${name}`).supplemental[name];

const SYMBOLS = "decimal group minusSign plusSign percentSign exponential nan infinity currencyDecimal currencyGroup".split(" ");
const likely = supplemental("likelySubtags");
const parents = supplemental("parentLocales").parentLocale;
const hours = supplemental("timeData");
const calendars = supplemental("calendarPreferenceData");
const coverage = read("core/coverageLevels").effectiveCoverageLevels;

/** @type {(tag: string) => string} */
const truncated = (tag) => (tag.includes("-") ? tag.replace(/-[^-]*$/, "") : "und");
/** @type {(tag: string) => boolean} */
const hasFiles = (tag) => existsSync(`node_modules/cldr-dates-full/main/${tag}`);
/** @type {(tag: string) => string} */
const source = (tag) => (hasFiles(tag) ? tag : source(truncated(tag)));

/** @type {(tag: string) => Facts} */
function preferences(tag) {
  const [language] = tag.split("-");
  const region = /-([A-Z]{2}|\d{3})\b/.exec(`${tag} ${likely[tag] ?? likely[language]}`)?.[1] ?? "001";
  const { _preferred } = hours[`${language}-${region}`] ?? hours[region] ?? hours["001"];
  const calendar = (calendars[region]?.[0] ?? "gregorian").replace("gregorian", "gregory");
  return { hourCycle: _preferred === "H" ? "h23" : "h12", calendar };
}

/** @type {(tag: string) => Facts} */
function dates(tag) {
  const calendar = read(`dates-full/main/${tag}/ca-gregorian`).main[tag].dates.calendars.gregorian;
  const { availableFormats, appendItems } = calendar.dateTimeFormats;
  /** @type {Facts} */
  const facts = {};
  for (const style of ["full", "long", "medium", "short"]) {
    facts[`date/${style}`] = calendar.dateFormats[style]._value ?? calendar.dateFormats[style];
    facts[`time/${style}`] = calendar.timeFormats[style];
    facts[`both/${style}`] = calendar["dateTimeFormats-atTime"].standard[style];
  }
  for (const [skeleton, pattern] of Object.entries(availableFormats)) {
    if (/^[GyMEcdBhHmsvz]+$/.test(skeleton)) facts[`=${skeleton}`] = pattern;
  }
  for (const field of ["Era", "Year", "Day-Of-Week", "Timezone"]) facts[`append/${field}`] = appendItems[field];
  const { gmtFormat, hourFormat, metazone } = read(`dates-full/main/${tag}/timeZoneNames`).main[tag].dates.timeZoneNames;
  Object.assign(facts, { gmtFormat, hourFormat, greenwich: metazone?.GMT?.short?.standard });
  return facts;
}

/** @type {(tag: string) => Facts} */
function numbers(tag) {
  const { numbers } = read(`numbers-full/main/${tag}/numbers`).main[tag];
  /** @type {Facts} */
  const facts = { numberingSystem: numbers.defaultNumberingSystem, minimumGrouping: numbers.minimumGroupingDigits };
  for (const system of new Set(["latn", numbers.defaultNumberingSystem, numbers.otherNumberingSystems.native])) {
    if (!numbers[`symbols-numberSystem-${system}`]) continue;
    const [symbols, decimal, percent, currency] = ["symbols", "decimalFormats", "percentFormats", "currencyFormats"].map(
      (part) => numbers[`${part}-numberSystem-${system}`],
    );
    for (const name of SYMBOLS) facts[`${system}/${name}`] = symbols[name];
    facts[`${system}/number`] = decimal.standard;
    facts[`${system}/percent`] = percent.standard;
    facts[`${system}/currency`] = currency.standard;
    facts[`${system}/accounting`] = currency.accounting;
  }
  for (const [code, currency] of Object.entries(read(`numbers-full/main/${tag}/currencies`).main[tag].numbers.currencies)) {
    for (const name of ["pattern", "decimal", "group"]) facts[`${code}/${name}`] = currency[name];
    if (currency.symbol !== code) facts[code] = currency.symbol;
    facts[`${code}/narrow`] = currency["symbol-alt-narrow"];
  }
  return facts;
}

/** @returns {Facts} */
function world() {
  const { minDays } = supplemental("weekData");
  /** @type {Facts} */
  const facts = { fourDayFirstWeek: Object.keys(minDays).filter((region) => minDays[region] === "4").join(" ") };
  // JavaScript engines report a renamed zone by its first name.
  for (const { _iana, _alias } of Object.values(read("bcp47/bcp47/timezone").keyword.u.tz)) {
    if (_iana) facts[`zone/${_iana}`] = _alias.split(" ")[0];
  }
  /** @type {(node: any, path: string) => string[]} */
  const onGreenwichTime = (node, path) =>
    Array.isArray(node)
      ? [path].filter(() => node.at(-1).usesMetazone._mzone === "GMT")
      : Object.entries(node).flatMap(([name, child]) => onGreenwichTime(child, path ? `${path}/${name}` : name));
  facts.greenwichZones = onGreenwichTime(supplemental("metaZones").metazoneInfo.timezone, "").join(" ");
  return facts;
}

/** @type {(tag: string) => Facts} */
const factsOf = (tag) => ({ ...preferences(tag), ...dates(source(tag)), ...numbers(source(tag)) });

const tags = [...read("core/availableLocales").availableLocales.full, ...read("core/defaultContent").defaultContent];
/** @type {Map<string, Facts>} */
const lines = new Map([["und", factsOf("und")]]);
for (const tag of tags.filter((each) => each !== "und")) {
  // ICU4X has no names for a locale below basic coverage.
  if (!coverage[source(tag)]) {
    lines.set(tag, { incomplete: "yes" });
    continue;
  }
  const parent = [parents[tag] ?? truncated(tag)].find((each) => coverage[source(each)]) ?? "und";
  const [own, inherited] = [factsOf(tag), factsOf(parent)];
  // An empty value takes back what the parent has.
  const changed = Object.keys({ ...inherited, ...own }).filter((key) => own[key] !== inherited[key]);
  lines.set(tag, { parent, ...Object.fromEntries(changed.map((key) => [key, own[key] ?? ""])) });
}
// `zh-TW` stands for `zh-Hant-TW`.
for (const tag of tags) {
  const [, language, script, region] = /^(\w+)-(\w{4})-(\w+)$/.exec(tag) ?? [];
  const short = `${language}-${region}`;
  if (script && !lines.has(short) && (likely[short] ?? likely[language]).includes(script)) lines.set(short, { parent: tag });
}

console.log(`# From the Unicode CLDR 48, copyright Unicode, Inc., under the licence in /LICENSE-UNICODE. See generate.js.`);
console.log(`world ${JSON.stringify(world())}`);
for (const tag of [...lines.keys()].sort()) console.log(`${tag} ${JSON.stringify(lines.get(tag))}`);
