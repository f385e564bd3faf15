// The buttons of a job and of a run.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { api, button, heading, open, press, shows, until } from "./session.js";

export async function doubleClicks() {
  const page = await open("/jobs/clicked");
  const network = await page.context().newCDPSession(page);
  await network.send("Network.enable");
  await network.send("Network.emulateNetworkConditions", { offline: false, latency: 150, downloadThroughput: -1, uploadThroughput: -1 });
  const clickTwice = async (name) => {
    await button(page, name).hover();
    await page.waitForLoadState();
    const loaded = page.waitForEvent("load");
    const click = (clickCount) => Promise.all([page.mouse.down({ clickCount }), page.mouse.up({ clickCount })]);
    await Promise.all([click(1), sleep(250).then(() => click(2)), loaded]);
  };

  await clickTwice("Run now");
  await heading(page, "failed");
  await clickTwice("Retry");
  await shows(page, "#log", "attempt 2 on");
  await page.goto("/jobs/clicked");
  await clickTwice("Pause");
  await heading(page, "paused");
  assert.deepEqual((await api("/actions?job=clicked")).map(({ action }) => action).slice(0, 3), ["pause", "retry", "trigger"]);
  assert.equal((await api("/jobs/clicked/runs")).length, 1);

  // A run says why it waits, and what it was given.
  await press(page, "Hold");
  const { id } = await api("/jobs/clicked/trigger", { key: "order-7", group: "acme", input: "<b>42</b>" });
  await page.goto(`/runs/${id}`);
  await shows(page, "#why", "the job is held");
  for (const text of ["order-7", "acme"]) await shows(page, "dd", text);
  await shows(page, "#input pre", "<b>42</b>");

  const skipped = await until("an overlap", async () => (await api("/jobs/ticker/runs")).find(({ reason }) => reason === "overlap"));
  await page.goto(`/runs/${skipped.id}`);
  await shows(page, "#why", "it overlapped");
  await page.close();
}

export async function shards() {
  const statuses = async () => (await api("/jobs/wide/runs")).sort((a, b) => a.shard - b.shard).map(({ status }) => status).join();
  const { id } = await api("/jobs/wide/trigger", {});
  await until("all shards to run", async () => (await statuses()) === "running,running,running");
  const page = await open(`/runs/${id}`);
  await press(page, "Cancel shard 0");
  await heading(page, /shard 0\s+cancelled/);
  await page.getByText("2 running, 1 cancelled").waitFor();
  await press(page, "Cancel all shards");
  await until("all shards to end", async () => (await statuses()) === "cancelled,cancelled,cancelled");
  await page.close();
}

export async function lifecycle() {
  await api("/jobs/old/deploy", { job_file: "schedule = '@yearly'\n[monitor]" });
  const page = await open("/");
  await page.getByRole("link", { name: "old", exact: true }).click();
  await page.getByRole("link", { name: "Rename…" }).click();
  await page.getByLabel("New name").fill("a/b");
  await button(page, "Rename").click();
  await shows(page, "form [role=alert]", "cannot be the new name");
  await page.getByLabel("New name").fill("new");
  await press(page, "Rename");
  await page.goto("/jobs/old");
  await heading(page, /^new/);
  await until("a host to take the new name", async () => (await api("/jobs/new")).hosts.length > 0);

  await page.getByRole("link", { name: "Delete…" }).click();
  await press(page, "Undeploy and delete for good");
  await until("the job to go", async () => (await api("/jobs")).every(({ name }) => name !== "new"));
  await page.close();
}
