// What the scenes share: one browser, and the fleet that `groups/operations/dashboard.rs` has set up.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { launch } from "../browser.js";

/** Only a failing test waits this long. */
const PATIENCE_MS = 90_000;

export const settings = JSON.parse(process.argv[2]);
export const PHONE = { viewport: { width: 360, height: 640 } };

const browser = await launch();
const complaints = [];
const answers = createInterface({ input: process.stdin });
const lines = answers[Symbol.asyncIterator]();

/** Has the test do something to the fleet. */
export async function ask(request) {
  console.log(request);
  await lines.next();
}

/** A page in a browser profile of its own. */
export async function open(path, { password = "master", baseURL = settings.a, ...options } = {}) {
  const httpCredentials = { username: "", password };
  const context = await browser.newContext({ baseURL, httpCredentials, locale: "en-US", timezoneId: "UTC", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  context.on("weberror", (error) => complaints.push(error.error().message));
  context.on("console", (message) => /Content Security/.test(message.text()) && complaints.push(message.text()));
  context.on("request", (request) => request.url().startsWith(baseURL) || complaints.push(request.url()));
  const page = await context.newPage();
  await page.goto(path);
  return page;
}

export async function close() {
  assert.deepEqual(complaints, []);
  answers.close();
  await browser.close();
}

/** Calls host `a` as another operator would, with POST if there is a body. */
export async function api(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`${settings.a}/api/v1${path}`, { ...options, headers: { authorization: "Bearer master" } });
  const text = await response.text();
  assert.ok(response.ok, `${path}: ${text}`);
  return JSON.parse(text);
}

export async function until(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(200)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`waited in vain for ${what}`);
}

export const button = (page, name) => page.getByRole("button", { name, exact: typeof name === "string" });
export const heading = (page, text) => page.locator("h1", { hasText: text }).waitFor();
export const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/** Presses a button that leads to another page, or to the same one anew. */
export async function press(page, name) {
  await button(page, name).waitFor();
  await page.waitForLoadState();
  await Promise.all([page.waitForEvent("load"), button(page, name).click()]);
}

/** Waits until the element is within the window, without scrolling there. */
export function inView(page, selector, text) {
  return until(`${text} in ${selector} to be in view`, async () => {
    const box = await page.locator(selector, { hasText: text }).first().boundingBox();
    return box && box.y >= 0 && box.y + box.height <= page.viewportSize().height + 1;
  });
}
