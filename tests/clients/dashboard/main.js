// Uses the dashboard as operators would. The scenes have jobs of their own, so they can wait side by side.
import { editing, refusals } from "./editor.js";
import { logs } from "./logs.js";
import { doubleClicks, lifecycle, shards } from "./orders.js";
import { errors, outages } from "./outages.js";
import { bulk } from "./runs.js";
import { schedules } from "./schedules.js";
import { close } from "./session.js";
import { timeline, zones } from "./times.js";
import { tour } from "./tour.js";

async function inTurn(...scenes) {
  for (const scene of scenes) {
    await scene();
    console.error(`${scene.name} passed after ${Math.round(process.uptime())} s`);
  }
}

// The tour reads the fleet's activity, to which the others would add.
await inTurn(tour);
await Promise.all([
  inTurn(outages, errors, bulk),
  inTurn(editing, refusals, zones),
  inTurn(doubleClicks, shards, lifecycle),
  inTurn(logs, schedules, timeline),
]);
await close();
