// The everyday path, by mouse, by keyboard and on a phone.
import assert from "node:assert/strict";

import { PHONE, heading, open, press, settings } from "./session.js";

export async function tour() {
  const page = await open("/");

  // The failing job comes before the healthy ones, and its name and its error are text.
  const names = await page.locator("tbody a.name").allTextContents();
  assert.equal(names.find((name) => name !== "ticker"), settings.marked);
  await page.getByText("At 09:00, Monday to Friday").waitFor();
  await page.getByRole("link", { name: settings.marked }).click();
  await page.locator("tbody a").first().click();
  await page.locator("#log").getByText("failed: <b>bold</b>").waitFor();
  assert.equal(await page.locator("main img, #log span b").count(), 0);
  await press(page, "Retry");
  await page.locator("#log").getByText("attempt 2 on").waitFor();

  // By keyboard alone: find a job, and run it.
  await page.goto("/");
  await page.keyboard.press("/");
  await page.keyboard.type("talk");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=talk/);
  const tabTo = async (text) => {
    for (let left = 40; (await page.evaluate(() => document.activeElement.textContent)) !== text; left--) {
      assert.ok(left > 0, `no tab leads to ${text}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await tabTo("talker");
  await heading(page, "talker");
  await tabTo("Run now");

  // The log arrives while the run is at work, each line once.
  await page.locator("#log").getByText("line 3", { exact: true }).waitFor();
  assert.equal(await page.locator("#log").getByText("line 1", { exact: true }).count(), 1);
  await heading(page, "running");
  await press(page, "Cancel");
  await heading(page, "cancelled");
  const runPage = page.url();

  await page.goto("/jobs/talker");
  await page.locator(".plot rect").first().waitFor();
  await press(page, "Pause");
  await heading(page, "paused");
  await press(page, "Resume");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  await page.goto("/activity");
  const done = await page.locator('td[data-label="Action"]').allTextContents();
  assert.deepEqual(done.slice(0, 5), ["resume", "pause", "cancel", "trigger", "retry"]);
  assert.equal(await page.locator('td[data-label="From"]').first().textContent(), "dashboard 127.0.0.1");

  await page.goto("/jobs/split");
  assert.equal(await page.locator(".shards a").count(), 3);
  await page.getByRole("link", { name: "merge", exact: true }).click();
  await page.getByText("Runs after").waitFor();

  // On a phone, in the dark, with the token that only looks.
  const phone = await open("/", { ...PHONE, password: "viewer", colorScheme: "dark" });
  for (const path of ["/", "/jobs/split", "/jobs/split/schedules", runPage, "/runs", "/timeline", "/hosts", "/activity"]) {
    await phone.goto(path);
    const [width, background] = await phone.evaluate(() => [
      document.documentElement.scrollWidth,
      getComputedStyle(document.body).backgroundColor,
    ]);
    assert.deepEqual([path, width, background], [path, 360, "rgb(14, 16, 22)"]);
    assert.equal(await phone.locator("form[method=post]").count(), 0, path);
  }
  await Promise.all([page.close(), phone.close()]);
}
