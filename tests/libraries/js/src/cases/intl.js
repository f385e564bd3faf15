// `Intl`, the methods that take a locale, and local time. These leave out what docs/intl.md says can differ from Node.

const LOCALES = "en-US en-GB de-DE de-AT fr-FR es-ES pt-BR nl sv pl ru tr ar-EG hi ja zh-CN".split(" ");
const SUMMER = new Date("2024-07-04T22:07:09.045Z");
const WINTER = new Date("2025-01-15T08:30:00Z");

const each = (keys, answer) => Object.fromEntries(keys.map((key) => [String(key), answer(key)]));
const inLocales = (answer) => each(LOCALES, answer);
const brief = (parts) => parts.map(({ type, value, unit = "" }) => `${type}${unit}:${value}`).join("|");

function errorOf(call) {
  try {
    return `no error, but ${call()}`;
  } catch (error) {
    return error.name;
  }
}

const DATE_OPTIONS = [
  { dateStyle: "full" },
  { dateStyle: "long", timeStyle: "short" },
  { dateStyle: "short", timeStyle: "medium", hourCycle: "h23" },
  { timeStyle: "short", hourCycle: "h12" },
  { year: "numeric", month: "2-digit", day: "2-digit" },
  { weekday: "short", year: "numeric", month: "long", day: "numeric" },
  { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" },
  { year: "2-digit", month: "long" },
  { month: "long" },
  { weekday: "long" },
  { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 },
  { hour: "numeric", minute: "numeric", timeZoneName: "longOffset", numberingSystem: "latn" },
];

export function dates() {
  const timeZone = "Europe/Berlin";
  const zones = [
    "UTC",
    "Europe/London",
    "America/New_York",
    "asia/kolkata",
    "Australia/Lord_Howe",
    "Etc/GMT+5",
    "US/Pacific",
  ];
  const full = {
    era: "short",
    year: "numeric",
    month: "2-digit",
    day: "2-digit",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
  };
  return {
    methods: inLocales((locale) =>
      ["String", "DateString", "TimeString"].map((name) => SUMMER[`toLocale${name}`](locale, { timeZone })),
    ),
    options: inLocales((locale) =>
      DATE_OPTIONS.map((options) => Intl.DateTimeFormat(locale, { ...options, timeZone }).format(SUMMER)),
    ),
    zones: each(zones, (timeZone) => [
      new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone,
      ...["short", "long", "shortOffset"].flatMap((timeZoneName) =>
        [SUMMER, WINTER].map((date) => date.toLocaleTimeString("en-US", { timeZone, timeZoneName })),
      ),
    ]),
    parts: [SUMMER, new Date("1880-01-01"), new Date("-000044-03-15"), new Date("+020000-07-01"), -1].map((date) =>
      brief(new Intl.DateTimeFormat("en-US", { ...full, hourCycle: "h23", timeZone }).formatToParts(date)),
    ),
    resolved: DATE_OPTIONS.map((options) => new Intl.DateTimeFormat("en-GB", options).resolvedOptions()),
    keywords: ["en-u-hc-h23", "en-u-nu-deva", "th-u-ca-gregory", "zz", "de-US"].map((locale) => [
      SUMMER.toLocaleString(locale),
      new Intl.DateTimeFormat(locale).resolvedOptions().locale,
    ]),
    unbound: [SUMMER, WINTER].map(new Intl.DateTimeFormat("sv").format),
    invalid: [new Date(NaN).toLocaleString("de"), errorOf(() => new Intl.DateTimeFormat().format(NaN))],
    errors: [
      { timeZone: "Mars/Olympus" },
      { month: "wide" },
      { dateStyle: "full", year: "numeric" },
      { timeStyle: "full" },
      null,
    ].map((options) => errorOf(() => SUMMER.toLocaleDateString("en", options))),
  };
}

const NUMBER_OPTIONS = [
  {},
  { style: "currency", currency: "EUR" },
  { style: "currency", currency: "usd", currencyDisplay: "narrowSymbol", currencySign: "accounting" },
  { style: "currency", currency: "JPY", currencyDisplay: "code", signDisplay: "always" },
  { style: "percent", maximumFractionDigits: 1 },
  { notation: "compact" },
  { notation: "scientific", maximumSignificantDigits: 3 },
  { style: "unit", unit: "kilometer" },
  { minimumFractionDigits: 2, useGrouping: false },
];

export function numbers() {
  const rounded = (options) => [2.5, -2.5, 1.005, 0.04, 999.95].map((number) => number.toLocaleString("en", options));
  const modes = ["ceil", "floor", "expand", "trunc", "halfCeil", "halfFloor", "halfExpand", "halfTrunc", "halfEven"];
  const euros = { style: "currency", currency: "EUR" };
  return {
    options: inLocales((locale) =>
      NUMBER_OPTIONS.map((options) =>
        [-1234567.891, 0.5, 1234].map(Intl.NumberFormat(locale, options).format).join(" / "),
      ),
    ),
    names: each(["en", "de", "ru"], (locale) =>
      [1, 2, 1_500_000].flatMap((number) => [
        number.toLocaleString(locale, { ...euros, currencyDisplay: "name", maximumFractionDigits: 0 }),
        number.toLocaleString(locale, { style: "unit", unit: "hour", unitDisplay: "long" }),
        number.toLocaleString(locale, { notation: "compact", compactDisplay: "long" }),
        number.toLocaleString(locale, { ...euros, notation: "compact", maximumFractionDigits: 1 }),
      ]),
    ),
    modes: each(modes, (roundingMode) => rounded({ roundingMode, maximumFractionDigits: 0 })),
    digits: [
      { maximumFractionDigits: 2 },
      { minimumSignificantDigits: 3, maximumSignificantDigits: 4 },
      { minimumIntegerDigits: 5, signDisplay: "exceptZero", maximumFractionDigits: 0 },
      { minimumFractionDigits: 2, maximumFractionDigits: 2, roundingIncrement: 5 },
      { maximumFractionDigits: 1, maximumSignificantDigits: 2, roundingPriority: "lessPrecision" },
      { minimumFractionDigits: 1, maximumFractionDigits: 1, trailingZeroDisplay: "stripIfInteger" },
      { notation: "engineering" },
    ].map(rounded),
    values: [
      -0,
      NaN,
      -Infinity,
      1e21,
      1e-7,
      999_999,
      12345678901234567890123n,
      "12345678901234567890.125",
      "0x10",
      null,
    ].flatMap((value) => [{}, euros].map((options) => new Intl.NumberFormat("en-IN", options).format(value))),
    compact: [999, 1000, 1050, 99_950, 999_999].map(new Intl.NumberFormat("en", { notation: "compact" }).format),
    parts: each(["en", "de-CH", "he"], (locale) => brief(new Intl.NumberFormat(locale, euros).formatToParts(-234.5))),
    resolved: NUMBER_OPTIONS.filter(({ notation }) => !notation).map((options) =>
      new Intl.NumberFormat("de", options).resolvedOptions(),
    ),
    lists: [
      [1234.5, SUMMER, null].toLocaleString("de"),
      Float64Array.of(1234.5).toLocaleString("de"),
      10_000n.toLocaleString("fr"),
    ],
    errors: [
      { style: "currency" },
      { ...euros, currency: "euro" },
      { minimumFractionDigits: 3, maximumFractionDigits: 1 },
      { style: "money" },
    ].map((options) => errorOf(() => (1).toLocaleString("en", options))),
  };
}

export function text() {
  const words = [
    "Zebra",
    "äpfel",
    "apple",
    "Äpfel",
    "aerial",
    "åker",
    "item 10",
    "item 2",
    "co-op",
    "coop",
    "chata",
    "Hotel",
    "中文",
    "阿",
  ];
  const collations = [
    ["en"],
    ["de"],
    ["de-u-co-phonebk"],
    ["sv"],
    ["cs"],
    ["zh"],
    ["en", { numeric: true, caseFirst: "upper" }],
    ["en", { ignorePunctuation: true }],
  ];
  const tags = ["EN-us", "zh-tw", "iw", "sr-Latn-RS", "de-1996-u-kn-co-phonebk-x-own", "es-419"];
  return {
    sorted: collations.map(([locale, options]) => words.toSorted(new Intl.Collator(locale, options).compare).join()),
    compared: each(["base", "accent", "case", "variant"], (sensitivity) =>
      ["A", "á", "b"].map((other) => "a".localeCompare(other, "en", { sensitivity })),
    ),
    byDefault: [
      words.toSorted((a, b) => a.localeCompare(b)).join(),
      new Intl.Collator("de", { numeric: true }).resolvedOptions(),
    ],
    normalized: each(["NFC", "NFD", "NFKC", "NFKD", undefined], (form) =>
      escape("Åﬁ²한e\u0301\ud800ñ😀".normalize(form)),
    ),
    cases: each(["en", "tr", "el", "lt"], (locale) => [
      "istanbul straße άλφα".toLocaleUpperCase(locale),
      "IŞIK İ ΟΔΟΣ".toLocaleLowerCase(locale),
    ]),
    plurals: inLocales((locale) =>
      [0, 1, 2, 5, 11, 22, 1.5].map((number) => new Intl.PluralRules(locale).select(number)).join(),
    ),
    ordinals: [1, 2, 3, 4, 11, 21].map((number) => new Intl.PluralRules("en", { type: "ordinal" }).select(number)),
    relative: inLocales((locale) => [
      new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(-1, "day"),
      new Intl.RelativeTimeFormat(locale).format(3, "months"),
      brief(new Intl.RelativeTimeFormat(locale).formatToParts(-12345.5, "hour")),
    ]),
    lists: each(["en", "en-GB", "de", "es", "ja"], (locale) =>
      ["conjunction", "disjunction"].map((type) =>
        brief(new Intl.ListFormat(locale, { type }).formatToParts(new Set(["Ana", "Otto", "Iris"]))),
      ),
    ),
    canonical: [
      Intl.getCanonicalLocales(tags),
      Intl.NumberFormat.supportedLocalesOf(["zz", "de-XX", new Intl.Locale("fr")]),
    ],
    locales: each(tags, (tag) => {
      const locale = new Intl.Locale(tag);
      const { language, script, region, baseName, collation, numeric } = locale;
      const { firstDay, weekend } = locale.getWeekInfo?.() ?? locale.weekInfo;
      return [
        language,
        script,
        region,
        baseName,
        collation,
        numeric,
        `${locale.maximize()}`,
        `${locale.minimize()}`,
        firstDay,
        weekend,
      ];
    }),
    changed: `${new Intl.Locale("en-US-u-hc-h12", { region: "gb", hourCycle: "h23", numeric: true })}`,
    zones: Intl.supportedValuesOf("timeZone").filter((zone) => zone.startsWith("Australia/")),
    objects: [
      Object.keys(Intl),
      `${new Intl.ListFormat()}`,
      Intl.Collator() instanceof Intl.Collator,
      JSON.stringify(new Intl.NumberFormat()),
    ],
    errors: [
      () => Intl.getCanonicalLocales("en_US"),
      () => "a".normalize("nfc"),
      () => new Intl.ListFormat().format([1]),
      () => new Intl.RelativeTimeFormat().format(1, "decade"),
      () => new Intl.RelativeTimeFormat().format(NaN, "day"),
      () => new Intl.Locale(),
    ].map(errorOf),
  };
}

export function localTime() {
  const fields = ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds", "TimezoneOffset"];
  const changed = (method, ...values) => new Date(new Date(WINTER)[method](...values));
  const texts = [
    "2024-07-04",
    "2024-07-04T10:00",
    "2024-07-04 10:00:00",
    "2024-07-04T10:00:00Z",
    "2024-07-04T10:00-03:00",
    "July 4, 2024 10:00 PM",
    "7/4/2024",
    "Thu, 04 Jul 2024 10:00:00 GMT",
    "never",
  ];
  class Birthday extends Date {}
  return each(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "UTC"], (zone) => {
    process.env.TZ = zone;
    return {
      fields: [SUMMER, WINTER, new Date(NaN)].map((date) => fields.map((field) => date[`get${field}`]())),
      texts: [`${SUMMER}`, WINTER.toDateString(), WINTER.toTimeString(), SUMMER.toLocaleString(), `${new Date(NaN)}`],
      zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      // Each of these zones skips or repeats one of these times.
      built: [
        [2024, 2, 31, 2, 30],
        [2024, 9, 27, 2, 30],
        [2024, 2, 10, 2, 30],
        [2024, 10, 3, 1, 30],
        [2024, 9, 6, 2, 15],
        [99, 12],
        [2024, NaN],
      ].map((values) => new Date(...values)),
      changed: [
        changed("setHours", 0, 0, 0, 0),
        changed("setMonth", 6),
        changed("setDate", 100),
        changed("setFullYear", 2020, 1, 29),
        new Date(NaN).setFullYear(2024),
      ],
      parsed: [...texts, `${SUMMER}`].map((text) => [new Date(text), Date.parse(text)]),
      kinds: [
        new Birthday(2024, 0) instanceof Birthday,
        SUMMER instanceof Date,
        SUMMER.constructor === Date,
        typeof Date(),
        +new Date(SUMMER),
      ],
    };
  });
}

/** What `TZ` and `LANG` decide. */
export const byDefault = () => [SUMMER.toLocaleString(), SUMMER.getHours(), (1234.5).toLocaleString()];
