// The editor, with other people at work and with jobs that cannot run.
import assert from "node:assert/strict";

import { PHONE, api, button, heading, inView, open, press, settings, shows } from "./session.js";

const field = (page, name) => page.getByRole("textbox", { name });
const daily = (hour) => `schedule = "30 ${hour} * * *"\n[monitor]`;
const deployed = () => api("/jobs/made here/deployment");

export async function editing() {
  const page = await open("/editor");
  await field(page, "Name").fill("made here");
  await field(page, "Job file").fill(daily(25));
  await shows(page, "#problem", "made here.toml:1");
  await field(page, "Job file").fill(daily(7));
  await shows(page, "#preview li", "07:30:00 UTC");
  await button(page, "Deploy").dblclick();
  await shows(page, "dd", "Every day at 07:30");
  const first = await deployed();

  // A new job cannot take a name that is in use.
  await page.goto("/editor");
  await field(page, "Name").fill("made here");
  await field(page, "Job file").fill(daily(8));
  await button(page, "Deploy").click();
  await shows(page, "#problem", "is deployed already");
  assert.deepEqual([await field(page, "Job file").inputValue(), await deployed()], [daily(8), first]);

  // Someone else deploys while the editor is open.
  await page.goto("/editor?job=made here");
  await field(page, "Job file").fill(daily(9));
  await api("/jobs/made here/deploy", { job_file: daily(10) });
  await button(page, "Deploy").click();
  await shows(page, "#problem pre", daily(10));
  assert.deepEqual([await field(page, "Job file").inputValue(), (await deployed()).job_file], [daily(9), daily(10)]);
  await button(page, "Deploy mine anyway").click();
  await shows(page, "dd", "Every day at 09:30");

  // A page that knows nothing of the latest release goes to the one that it names, and the job can go forward again.
  await page.getByRole("link", { name: "Edit" }).click();
  await heading(page, "Edit made here");
  await page.route("**/editor?*", (route) => route.abort());
  const latest = await api("/jobs/made here/deploy", { job_file: daily(11) });
  await button(page, `Roll back to ${first.revision}`).dblclick();
  await shows(page, "dd", "Every day at 07:30");
  assert.equal((await api("/actions?job=made here")).filter(({ action }) => action === "rollback").length, 1);
  await page.unrouteAll();
  await page.getByRole("link", { name: "Edit" }).click();
  await press(page, `Go forward to ${latest.revision}`);
  await shows(page, "dd", "Every day at 11:30");
  await page.close();
}

export async function refusals() {
  const page = await open("/editor", PHONE);
  const handler = page.locator("input[type=file]");
  const isRefused = async (selector, text) => {
    await button(page, "Deploy").click();
    await inView(page, selector, text);
  };
  const webhook = "[webhook]\nurl = 'http://127.0.0.1:1/'";
  await field(page, "Name").fill("refused");

  await field(page, "Job file").fill("");
  await handler.setInputFiles(settings.hello);
  await shows(page, "#preview", "Every 5 seconds");
  await field(page, "Job file").fill(webhook);
  await isRefused("#problem", "it would never run");
  await field(page, "Job file").fill("");
  await handler.setInputFiles({ name: "empty.wasm", mimeType: "application/wasm", buffer: Buffer.alloc(0) });
  await isRefused("#problem", "the file is empty");
  await button(page, "Remove the chosen handler").click();
  await field(page, "Job file").fill(`after = 'splt'\n${webhook}`);
  await isRefused("#problem", 'did you mean "split"?');
  assert.deepEqual(await api("/actions?job=refused"), []);

  await field(page, "Job file").fill(webhook);
  await isRefused("#rollout", "--allow-http");
  assert.equal(await field(page, "Job file").inputValue(), webhook);
  await page.goto("/jobs/refused");
  await page.getByRole("link", { name: "Edit" }).waitFor();
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Undeploy");
  assert.equal((await api("/actions?job=refused"))[0].action, "undeploy");
  await page.close();
}
