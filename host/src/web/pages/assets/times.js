// Shows instants in the viewer's zone. `times.rs` writes them in UTC, in the same formats.

import { element } from "./dom.js";

const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @type {Intl.DateTimeFormatOptions} */
const FIELDS = {
  calendar: "gregory",
  numberingSystem: "latn",
  hourCycle: "h23",
  year: "numeric",
  month: "2-digit",
  day: "2-digit",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  timeZoneName: "short",
};
const VIEWERS_CLOCK = new Intl.DateTimeFormat(undefined, FIELDS);

/**
 * @param {Date} at
 * @param {string} name `date` is `full` without the zone
 */
export function format(at, name, clock = VIEWERS_CLOCK) {
  const it = Object.fromEntries(clock.formatToParts(at).map(({ type, value }) => [type, value]));
  const minutes = `${it.hour}:${it.minute}`;
  const seconds = `${minutes}:${it.second}`;
  const date = `${it.year}-${it.month}-${it.day} ${seconds}`;
  return { minutes, seconds, milliseconds: `${seconds}.${it.fractionalSecond}`, date }[name] ?? `${date} ${it.timeZoneName}`;
}

/** @param {Document} page */
export function localize(page) {
  const dateIn = (/** @type {Element} */ it, /** @type {string} */ name) => new Date(it.getAttribute(name) ?? 0);
  for (const it of page.querySelectorAll("[data-at]")) {
    it.textContent = format(dateIn(it, "data-at"), it.getAttribute("data-format") ?? "full");
  }
  for (const it of page.querySelectorAll("[data-offset]")) {
    it.toggleAttribute("hidden", Number(it.getAttribute("data-offset")) === -60 * dateIn(it, "data-of").getTimezoneOffset());
  }
}

/** Names the viewer's zone in the header, and offers it where a time is typed. */
export function offerZone() {
  document.getElementById("zone")?.replaceChildren(ZONE);
  const zones = document.querySelector("select[name=zone]");
  if (!(zones instanceof HTMLSelectElement)) return;
  if (![...zones.options].some(({ value }) => value === ZONE)) zones.prepend(element("option", {}, ZONE));
  if (!zones.hasAttribute("data-chosen")) zones.value = ZONE;
}

/**
 * A slot on the viewer's clock, and on the job's if that differs.
 * @param {string} slot
 * @param {string} timeZone
 */
export function onBothClocks(slot, timeZone) {
  const at = new Date(slot);
  const here = element("time", { datetime: slot, title: slot }, format(at, "full"));
  try {
    const there = format(at, "date", new Intl.DateTimeFormat(undefined, { ...FIELDS, timeZone }));
    return there === format(at, "date") ? [here] : [here, element("span", { class: "elsewhere" }, `${there} ${timeZone}`)];
  } catch {
    // The host may know a zone that this browser does not.
    return [here];
  }
}
