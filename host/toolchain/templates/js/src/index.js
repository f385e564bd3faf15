// Grants and other settings go in a job file, {{name}}.toml, beside package.json.
/** @type {import("wasmcron").Defaults} */
export const defaults = { schedule: "@every 1m" };

/** @param {import("wasmcron").Context} ctx */
export default async function (ctx) {
  const runs = Number(ctx.state.get("runs") ?? 0) + 1;
  ctx.state.set("runs", String(runs));
  console.info(`hello from ${ctx.job}, due at ${ctx.slot}`);
  return `run number ${runs}`;
}
