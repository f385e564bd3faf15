// Following logs.
import assert from "node:assert/strict";

import { api, ask, heading, open, press, shows } from "./session.js";

export async function logs() {
  const { id } = await api("/jobs/burst/trigger", {});
  const page = await open(`/runs/${id}`);
  await shows(page, "#log", "ready");

  // Each change to the log costs the browser a layout, so a burst must come in few of them.
  await page.evaluate(() => {
    window.changes = 0;
    new MutationObserver(() => window.changes++).observe(document.getElementById("log"), { childList: true });
  });
  await ask("let the burst go");
  await shows(page, "#log > p:last-child", "failed");
  const texts = await page.locator("#log span").allTextContents();
  assert.deepEqual(texts.slice(0, -1), Array.from({ length: 1999 }, (_, index) => `line-${index + 1002}`));
  assert.ok((await page.evaluate(() => window.changes)) < 100);
  await page.locator("#log-is-cut").waitFor();

  // The run has ended, and someone else retries it.
  await api(`/runs/${id}/retry`, {});
  await shows(page, "#log > p:last-child", "succeeded");

  // A browser has six connections to a host, for all its tabs.
  const runs = await api("/jobs/idler/trigger", Array.from({ length: 7 }, () => ({})));
  const tabs = [page, ...(await Promise.all(runs.slice(1).map(() => page.context().newPage())))];
  for (const [index, tab] of tabs.entries()) {
    await tab.goto(`/runs/${runs[index].id}`);
    await shows(tab, "#log", "waiting");
  }
  await press(page, "Cancel");
  await heading(page, "cancelled");
  await page.context().close();
}
