// Finding runs across all jobs, and ordering many at once.
import assert from "node:assert/strict";

import { api, button, heading, open, press, shows, until } from "./session.js";

export async function bulk() {
  const runs = ["lost", "lost", "lost", "other"].map((input, index) => ({ input, key: `k${index}`, group: index ? "acme" : "zeta" }));
  await api("/jobs/mailer/trigger", runs);
  const attempts = async () => {
    const found = await api("/jobs/mailer/runs?status=failed");
    return found.map(({ key, attempts }) => `${key}:${attempts.length}`).sort().join();
  };
  await until("all to fail", async () => (await attempts()) === "k0:1,k1:1,k2:1,k3:1");

  const page = await open("/runs?since=yesteryear");
  await shows(page, "#runs [role=alert]", "is no time");
  await page.getByLabel("Status").selectOption("failed");
  for (const [label, text] of [["Group", "acme"], ["Error contains", "LOST"], ["Since", "1h"]]) await page.getByLabel(label).fill(text);
  await press(page, "Find");
  assert.deepEqual((await page.locator('td[data-label="Key"]').allTextContents()).sort(), ["k1", "k2"]);
  await page.getByRole("link", { name: "mailer" }).first().click();
  await page.getByRole("link", { name: "Retry…" }).click();
  await heading(page, "Retry 2 runs of mailer?");
  assert.equal(await attempts(), "k0:1,k1:1,k2:1,k3:1");
  await press(page, "Retry 2 runs");
  await until("two to fail again", async () => (await attempts()) === "k0:1,k1:2,k2:2,k3:1");

  // An order is never for more runs than were confirmed.
  await api("/jobs/mailer/trigger", [{ in: "1h" }, { in: "2h" }]);
  await page.goto("/runs?job=mailer");
  await page.getByRole("link", { name: "Cancel…" }).click();
  await heading(page, "Cancel 2 runs");
  await api("/jobs/mailer/trigger", { in: "3h" });
  await button(page, "Cancel 2 runs").click();
  await shows(page, "form [role=alert]", "now finds 3 runs");
  await page.reload();
  await press(page, "Cancel 3 runs");
  await until("all to be cancelled", async () => (await api("/jobs/mailer/runs?status=cancelled")).length === 3);
  await page.close();
}
