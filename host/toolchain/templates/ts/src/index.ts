import type { Context, Defaults } from "wasmcron";

// Grants and other settings go in a job file, {{name}}.toml, beside package.json.
export const defaults: Defaults = { schedule: "@every 1m" };

export default async function (ctx: Context): Promise<string> {
  const runs = Number(ctx.state.get("runs") ?? 0) + 1;
  ctx.state.set("runs", String(runs));
  console.info(`hello from ${ctx.job}, due at ${ctx.slot}`);
  return `run number ${runs}`;
}
