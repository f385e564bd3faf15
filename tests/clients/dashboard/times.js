// Finding what happened when.
import assert from "node:assert/strict";

import { api, open, press, shows, until } from "./session.js";

export async function zones() {
  // Each of these slots is at 02:30 in Tokyo, which is 23:00 of the day before in Kolkata.
  await api("/jobs/nightly/backfill", { from: "2024-03-01T00:00:00Z", to: "2024-03-03T23:00:00Z" });
  await until("the slots to run", async () => (await api("/jobs/nightly/runs?status=succeeded")).length >= 3);
  const page = await open("/jobs/nightly", { timezoneId: "Asia/Kolkata" });
  await shows(page, "td", /2024-03-03 23:00:00 GMT\+5:30\s*2024-03-04 02:30:00 Asia\/Tokyo/);

  for (const [zone, at] of [[null, "2024-03-02T23:00"], ["Asia/Tokyo", "2024-03-03T02:30"]]) {
    if (zone) await page.getByLabel("Zone").selectOption(zone);
    await page.getByLabel("Go to a time").fill(at);
    await press(page, "Go");
    await shows(page, "#why", /Slot 2024-03-02 23:00:00 GMT\+5:30 of nightly, which was backfilled, succeeded/);
    assert.match(await page.locator("#history tbody tr").first().textContent(), /^2024-03-02 23:00:00/);
  }
  await page.close();
}

export async function timeline() {
  await api("/jobs/backlog/pause", { hold: true });
  for (let batch = 0; batch < 3; batch++) await api("/jobs/backlog/trigger", Array.from({ length: 700 }, () => ({})));
  const page = await open("/timeline?span=1h");
  await shows(page, 'td[data-label="From"]', "doomed");
  assert.ok((await page.locator("line.takeover").count()) > 0);
  const tones = await page.locator(".timeline a rect").evaluateAll((bars) => bars.map((bar) => bar.getAttribute("class")));
  assert.match(tones.join(" "), /^((good|busy|quiet) )+(warn )+(bad ?)+$/);
  await page.close();
}
