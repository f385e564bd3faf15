// Keyed schedules.
import assert from "node:assert/strict";

import { api, button, heading, open, press, shows } from "./session.js";

const KEY = "../<acme> & co";

export async function schedules() {
  const page = await open("/jobs/customers");
  const stored = async () => (await api("/jobs/customers/schedules")).map((it) => [it.key, it.schedule, it.timezone, it.input]);
  const create = async (schedule) => {
    await page.getByText("New schedule").click();
    const values = { Key: KEY, Schedule: schedule, "Time zone": "Europe/Paris", Input: "a\nb" };
    for (const [name, value] of Object.entries(values)) await page.getByRole("textbox", { name, exact: true }).fill(value);
  };
  await page.getByRole("link", { name: "Keyed schedules" }).click();
  await create("0 6 * * *");
  await press(page, "Save");
  await heading(page, KEY);
  await shows(page, ".elsewhere", "06:00:00 Europe/Paris");

  await page.getByRole("link", { name: "Schedules" }).click();
  await create("0 7 * * *");
  await button(page, "Save").click();
  await shows(page, "form [role=alert]", "has a schedule already");
  assert.deepEqual(await stored(), [[KEY, "0 6 * * *", "Europe/Paris", "a\nb"]]);

  await page.getByRole("link", { name: KEY }).click();
  await page.getByText("Edit", { exact: true }).click();
  await page.getByRole("textbox", { name: "Schedule" }).fill("0 8 * * *");
  await press(page, "Save");
  assert.deepEqual(await stored(), [[KEY, "0 8 * * *", "Europe/Paris", "a\nb"]]);
  await press(page, "Pause");
  await heading(page, "paused");
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Delete");
  assert.deepEqual(await stored(), []);
  await page.close();
}
