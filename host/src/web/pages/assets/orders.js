// Sends the forms that change something: one at a time, and without leaving the page if the host refuses.

import { say, sleep } from "./dom.js";
import { Failure, request, sentence } from "./requests.js";

/** The page stays for this long after a click, so that a double click cannot hit a button of the next page. */
const DOUBLE_CLICK_MS = 600;
const GIVE_UP_MS = 120_000;

let sending = false;

export function isSending() {
  return sending;
}

/** @param {boolean} now */
function setSending(now) {
  sending = now;
  document.body.setAttribute("aria-busy", String(now));
  for (const button of document.querySelectorAll("button")) button.disabled = now;
}

/**
 * Does nothing while another order is under way. If `send` returns an address, the browser goes there.
 * @param {() => Promise<string | undefined>} send
 */
export async function once(send) {
  if (sending) return;
  const focused = document.activeElement;
  setSending(true);
  const [next] = await Promise.all([send(), sleep(DOUBLE_CLICK_MS)]);
  if (next) return location.assign(next);
  setSending(false);
  if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
}

/** @param {unknown} failure */
export function whyNotDone(failure) {
  const isInDoubt = failure instanceof Failure && failure.status === 0;
  return sentence(isInDoubt ? "That may not have been done" : "That did not work", failure);
}

export function sendOrders() {
  addEventListener("pageshow", ({ persisted }) => persisted && setSending(false));
  // A system may be set to count clicks as double that are further apart.
  document.addEventListener("click", (event) => {
    const isOrder = event.target instanceof Element && event.target.matches("form[method=post] button");
    if (isOrder && event.detail > 1) event.preventDefault();
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
    event.preventDefault();
    const question = form.closest("[data-question]")?.getAttribute("data-question");
    if (sending || (question && !confirm(question))) return;

    const fields = [...new FormData(form, event.submitter)];
    const body = new URLSearchParams(fields.map(([name, value]) => [name, String(value)]));
    const notice = form.querySelector("[role=alert]") ?? document.getElementById("refused");
    say(notice, "");
    void once(async () => {
      try {
        return (await request(form.getAttribute("action") ?? "", { method: "POST", body }, GIVE_UP_MS)).url;
      } catch (failure) {
        say(notice, whyNotDone(failure));
        notice?.scrollIntoView({ block: "nearest" });
        return undefined;
      }
    });
  });
  document.getElementById("refused")?.addEventListener("click", ({ currentTarget }) => {
    if (currentTarget instanceof Element && getSelection()?.isCollapsed) say(currentTarget, "");
  });
}
