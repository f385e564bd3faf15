// A host, a store or a network that fails under an open page.
import assert from "node:assert/strict";

import { PHONE, api, ask, button, heading, inView, open, press, settings, shows } from "./session.js";

export async function outages() {
  const { id } = await api("/jobs/remote/trigger", {});
  const page = await open(`/runs/${id}`, { ...PHONE, baseURL: settings.b });
  const isFresh = () => page.locator("#stale").waitFor({ state: "hidden" });
  await shows(page, "#log", "before");

  // The log goes on across a restart of the host that serves it.
  await ask("stop b");
  await shows(page, "#stale", "the host cannot be reached.");
  await ask("start b");
  await shows(page, "#log", "after");
  const texts = await page.locator("#log span").allTextContents();
  assert.deepEqual(texts.filter((text) => !text.startsWith("handed-over")), ["attempt 1 on b", "before", "attempt 2 on b", "before", "after"]);
  await isFresh();

  await ask("freeze b");
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  assert.ok((await page.evaluate(() => scrollY)) > 100);
  const other = await open(`/runs/${id}`);
  await press(other, "Cancel");
  await heading(other, "cancelling");
  await inView(page, "#stale", /out of date since .*does not answer\./);
  await ask("thaw b");
  await heading(page, "cancelled");
  await isFresh();
  await other.close();

  await ask("cut b off");
  assert.equal((await page.goto("/hosts")).status(), 503);
  await ask("restore the store");
  await heading(page, "Hosts");
  await page.close();
}

export async function errors() {
  const page = await open("/jobs/merge");
  const answers = {
    "That may not have been done: the host cannot be reached.": (route) => route.abort(),
    "That may not have been done: a proxy answered with status 502 in the host's place.": (route) =>
      route.fulfill({ status: 502, json: { message: "no upstream" } }),
    "That may not have been done: another page answered in the host's place; reload, and sign in if it asks.": (route) =>
      route.fulfill({ contentType: "text/html", body: "<h1>Sign in</h1>" }),
  };
  for (const [sentence, answer] of Object.entries(answers)) {
    await page.route("**/jobs/merge", (route) => (route.request().method() === "POST" ? answer(route) : route.continue()));
    await button(page, "Pause").click();
    await inView(page, "#refused", sentence);
  }

  await page.goto("/editor");
  await page.route("**/check", (route) => route.fulfill({ status: 413, body: "<h1>Too large</h1>" }));
  await page.getByRole("textbox", { name: "Name" }).fill("proxied");
  await shows(page, "#problem", "a proxy before the host refuses a request of this size.");
  await page.close();

  // Chromium shows this page once its visitor has dismissed the question for the password.
  const refusal = await fetch(settings.a, { headers: { accept: "text/html" } });
  assert.equal(refusal.status, 401);
  assert.match(await refusal.text(), /^<!DOCTYPE html>.*That did not work: .*in a browser as the password/);
}
