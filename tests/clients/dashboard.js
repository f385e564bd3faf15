// Uses the dashboard as an operator would. `groups/operations/dashboard.rs` sets the fleet up.
import assert from "node:assert/strict";

import { launch } from "./browser.js";

const [baseURL, token, readToken, marked] = process.argv.slice(2);
const browser = await launch();
const complaints = [];

async function open(password, options = {}) {
  const page = await browser.newPage({ baseURL, httpCredentials: { username: "", password }, ...options });
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => /Content Security/.test(message.text()) && complaints.push(message.text()));
  page.on("request", (request) => request.url().startsWith(baseURL) || complaints.push(request.url()));
  await page.goto("/");
  return page;
}

const page = await open(token);
const press = (name) => page.getByRole("button", { name, exact: true }).click();
const heading = (text) => page.locator("h1", { hasText: text }).waitFor();

// The failing job is first, and its name and its error are text.
assert.equal(await page.locator("tbody a.name").first().textContent(), marked);
await page.getByText("At 09:00, Monday to Friday").waitFor();
await page.getByRole("link", { name: marked }).click();
await page.locator("tbody a").first().click();
await page.locator("#log").getByText("failed: <b>bold</b>").waitFor();
assert.equal(await page.locator("main img, #log span b").count(), 0);
await press("Retry");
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
await heading("talker");
await tabTo("Run now");

// The log arrives while the run is at work, each line once.
await page.locator("#log").getByText("line 3", { exact: true }).waitFor();
assert.equal(await page.locator("#log").getByText("line 1", { exact: true }).count(), 1);
await heading("running");
await press("Cancel");
await heading("cancelled");
const runPage = page.url();

await page.goto("/jobs/talker");
await page.locator(".plot rect").first().waitFor();
await press("Pause");
await heading("paused");
await press("Resume");
await page.getByRole("button", { name: "Pause" }).waitFor();
await page.goto("/activity");
const done = await page.locator('td[data-label="Action"]').allTextContents();
assert.deepEqual(done.slice(0, 5), ["resume", "pause", "cancel", "trigger", "retry"]);
assert.equal(await page.locator('td[data-label="From"]').first().textContent(), "dashboard 127.0.0.1");

await page.goto("/jobs/split");
assert.equal(await page.locator(".shards a").count(), 3);
await page.getByRole("link", { name: "merge", exact: true }).click();
await page.getByText("Runs after").waitFor();

await page.goto("/timeline");
assert.equal(await page.locator("line.takeover").count(), 1);
assert.equal(await page.locator('td[data-label="From"]').textContent(), "doomed");

// The editor previews, refuses, deploys, edits and rolls back.
await page.goto("/editor");
await page.getByRole("textbox", { name: "Name" }).fill("made here");
await page.getByRole("textbox", { name: "Job file" }).fill('schedule = "0 25 * * *"\n[monitor]');
await page.locator("#preview").getByText("made here.toml:1").waitFor();
await page.getByRole("textbox", { name: "Job file" }).fill('schedule = "30 7 * * *"\n[monitor]');
await page.locator("#preview li", { hasText: "T07:30:00Z" }).first().waitFor();
await press("Deploy");
await page.getByText("Every day at 07:30", { exact: false }).and(page.locator("dd")).waitFor();
await page.getByRole("link", { name: "Edit" }).click();
await page.getByRole("textbox", { name: "Job file" }).fill('schedule = "45 8 * * *"\n[monitor]');
await press("Deploy");
await page.locator("dd", { hasText: "Every day at 08:45" }).waitFor();
await page.getByRole("link", { name: "Edit" }).click();
await page.getByRole("button", { name: "Roll back" }).click();
await page.locator("dd", { hasText: "Every day at 07:30" }).waitFor();

// On a phone, in the dark, with the token that only looks.
const phone = await open(readToken, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
for (const path of ["/", "/jobs/split", runPage, "/timeline", "/hosts", "/activity"]) {
  await phone.goto(path);
  const [width, background] = await phone.evaluate(() => [
    document.documentElement.scrollWidth,
    getComputedStyle(document.body).backgroundColor,
  ]);
  assert.deepEqual([path, width, background], [path, 360, "rgb(14, 16, 22)"]);
  assert.equal(await phone.locator("button").count(), 0, path);
}

assert.deepEqual(complaints, []);
await browser.close();
