// Keeps a page fresh, and says so when it cannot. It polls and holds no stream open, since a browser has only six
// connections to a host for all its tabs.

import { say, sleep } from "./dom.js";
import { isSending } from "./orders.js";
import { request, sentence } from "./requests.js";
import { format, localize } from "./times.js";

const EVERY_MS = 2000;
/** For a page with `data-hurry`, which is about to change. */
const HURRIED_MS = 1000;
/** A page that takes long to make is followed by a pause this many times as long. */
const REST = 4;
const MAX_PAUSE_MS = 15_000;
const SLOW_MS = 3000;
const GIVE_UP_MS = 20_000;

let wake = () => {};

export function refreshNow() {
  wake();
}

export async function keepFresh() {
  const [stale, log] = [document.getElementById("stale"), document.getElementById("log")];
  if (log) log.scrollTop = log.scrollHeight;
  document.addEventListener("visibilitychange", refreshNow);
  const recovers = document.getElementById("recovers") !== null;
  let freshAt = new Date();
  let took = 0;
  const complain = (/** @type {unknown} */ why) => {
    if (!recovers) say(stale, sentence(`This page is out of date since ${format(freshAt, "seconds")}`, why));
  };

  for (;;) {
    const usual = document.querySelector("[data-hurry]") ? HURRIED_MS : EVERY_MS;
    const woken = new Promise((resume) => (wake = () => resume(null)));
    await Promise.race([sleep(Math.min(Math.max(usual, took * REST), MAX_PAUSE_MS)), woken]);
    if (document.hidden || isSending()) continue;

    const began = performance.now();
    const alarm = setTimeout(() => stale?.hidden && complain("the host or its store does not answer"), SLOW_MS + 2 * took);
    try {
      const path = location.pathname + (log ? `?${log.dataset.bookmark}` : location.search);
      const { page, url } = await request(path, {}, GIVE_UP_MS);
      if (recovers || new URL(url).pathname !== location.pathname) return location.replace(url);
      // One answer that sat out an outage says little about what the page costs, so the estimate grows in steps.
      [freshAt, took] = [new Date(), Math.min(performance.now() - began, 2 * took + HURRIED_MS)];
      localize(page);
      if (!isSending()) replaceParts(page);
      if (log) extendLog(log, page);
      say(stale, "");
      document.dispatchEvent(new Event("refreshed"));
    } catch (failure) {
      complain(failure);
    } finally {
      clearTimeout(alarm);
    }
  }
}

/**
 * Replaces each live part by its newer self, unless text in it is selected. The keyboard keeps its place.
 * @param {Document} page
 */
function replaceParts(page) {
  const identity = (/** @type {Element} */ control) => control.getAttribute("href") ?? control.outerHTML;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = page.getElementById(part.id);
    const selection = getSelection();
    const isInUse = part.matches(":active") || (!selection?.isCollapsed && selection?.containsNode(part, true));
    if (!next || isInUse || next.isEqualNode(part)) continue;
    const focused = part.contains(document.activeElement) ? document.activeElement : null;
    part.replaceWith(next);
    const twin = focused && [...next.querySelectorAll("a:not([tabindex]), button")].find((it) => identity(it) === identity(focused));
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  }
}

/**
 * The newer page has only the lines after the bookmark. They are added all at once, so they cost one layout.
 * @param {HTMLElement} log
 * @param {Document} page
 */
function extendLog(log, page) {
  const news = page.getElementById("log");
  log.dataset.bookmark = news?.dataset.bookmark;
  if (!news?.childElementCount) return;
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  log.append(...news.children);
  const surplus = [...log.children].slice(0, -Number(log.dataset.maxLines));
  for (const line of surplus) line.remove();
  if (surplus.length > 0 || !page.getElementById("log-is-cut")?.hidden) {
    document.getElementById("log-is-cut")?.removeAttribute("hidden");
  }
  if (wasAtEnd) log.scrollTop = log.scrollHeight;
}
