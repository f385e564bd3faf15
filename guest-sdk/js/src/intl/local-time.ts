// `Date` in the zone that `TZ` names. The engine's own local time is always UTC.

import * as host from "wasmcron:handler/intl@0.1.0";

import { description } from "./descriptions.js";
import { ask, defaults, define } from "./support.js";

type Method = (this: Date, ...values: unknown[]) => number;

const DAY = 86_400_000;
const FIELDS = ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"];
const DATE_ONLY = /^([+-]\d\d)?\d{4}(-\d\d){0,2}$/;
const HAS_ZONE = /(?<![a-z])(Z|UTC?|GMT|[ECMP][SD]T)(?![a-z])|:\d\d(\.\d+)?\s*([AP]M\s*)?[+-]\d/i;

const EngineDate = Date;
const { parse } = Date;
const { getTime, setTime, toDateString, toTimeString } = Date.prototype;
const method = (name: string): Method => Reflect.get(EngineDate.prototype, name);

/** The stretch of time that was last asked for, in which the zone has one offset. */
let period = { zone: "UTC", offset: 0, from: -Infinity, until: Infinity };

/** In milliseconds. */
function offsetAt(time: number): number {
  if (Number.isNaN(time)) return NaN;
  const zone = defaults.timeZone;
  if (zone !== period.zone || time < period.from || time >= period.until) {
    const [seconds, from, until] = ask(() => host.utcOffset(zone, time));
    period = { zone, offset: seconds * 1000, from, until };
  }
  return period.offset;
}

/** A date whose fields in UTC are those that local clocks show. */
function onTheClock(date: Date): Date {
  const time = getTime.call(date);
  return new EngineDate(time + offsetAt(time));
}

/** A time that clocks show twice, or skip, is read with the offset from before the change. */
function instant(clock: number): number {
  const before = offsetAt(clock - DAY);
  if (offsetAt(clock - before) === before) return clock - before;
  const after = offsetAt(clock + DAY);
  return clock - (offsetAt(clock - after) === after ? after : before);
}

function parseLocal(value: unknown): number {
  const text = `${value}`;
  return DATE_ONLY.test(text) || HAS_ZONE.test(text.replace(/\(.*\)/, "")) ? parse(text) : instant(parse(text));
}

function timeText(date: Date): string {
  const time = getTime.call(date);
  if (Number.isNaN(time)) return "Invalid Date";
  const minutes = Math.trunc(offsetAt(time) / 60_000);
  const offset = String(Math.trunc(Math.abs(minutes) / 60) * 100 + (Math.abs(minutes) % 60)).padStart(4, "0");
  const options = { timeZone: defaults.timeZone, timeZoneName: "long", hour: "numeric", calendar: "gregory" };
  const formatter = description("DateTimeFormat", undefined, options);
  const parts: { type: string; value: string }[] = JSON.parse(ask(() => host.formatToParts(formatter, String(time))));
  const name = parts.find((part) => part.type === "timeZoneName")?.value;
  return `${toTimeString.call(onTheClock(date)).slice(0, 8)} GMT${minutes < 0 ? "-" : "+"}${offset} (${name})`;
}

/** The engine does not know the name of its zone, so these are needed in UTC too. */
export function installDateTexts(): void {
  define(EngineDate.prototype, {
    toString(this: Date): string {
      const date = toDateString.call(onTheClock(this));
      return date === "Invalid Date" ? date : `${date} ${timeText(this)}`;
    },
    toDateString(this: Date): string {
      return toDateString.call(onTheClock(this));
    },
    toTimeString(this: Date): string {
      return timeText(this);
    },
  });
}

let isInstalled = false;

/** These are slower than the engine's own, which therefore stay until another zone than UTC is set. */
export function installLocalTime(): void {
  if (isInstalled) return;
  isInstalled = true;
  for (const field of [...FIELDS, "Day", "Year"]) {
    const get = method(`get${field}`);
    define(EngineDate.prototype, {
      [`get${field}`](this: Date): number {
        return get.call(onTheClock(this));
      },
    });
  }
  for (const field of [...FIELDS, "Year"]) {
    const set = method(`set${field}`);
    define(EngineDate.prototype, {
      [`set${field}`](this: Date, ...values: unknown[]): number {
        return setTime.call(this, instant(set.apply(onTheClock(this), values)));
      },
    });
  }
  const LocalDate = new Proxy(EngineDate, {
    apply: () => new EngineDate().toString(),
    construct(target, values: unknown[], subclass) {
      if (values.length > 1) values = [instant(target.UTC(...(values as [number, number])))];
      else if (typeof values[0] === "string") values = [parseLocal(values[0])];
      return Reflect.construct(target, values, subclass);
    },
  });
  define(EngineDate.prototype, {
    constructor: LocalDate,
    getTimezoneOffset(this: Date): number {
      return 0 - Math.trunc(offsetAt(getTime.call(this)) / 60_000);
    },
  });
  define(EngineDate, { parse: parseLocal });
  define(globalThis, { Date: LocalDate });
}
