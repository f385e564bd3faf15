from wasmcron import Context, Defaults, log

# Grants and other settings go in a job file, {{name}}.toml, beside this one.
defaults: Defaults = {"schedule": "@every 1m"}


def run(ctx: Context) -> str:
    runs = int(ctx.state.get("runs") or 0) + 1
    ctx.state.set("runs", str(runs))
    log.info("hello from %s, due at %s", ctx.job, ctx.slot)
    return f"run number {runs}"
