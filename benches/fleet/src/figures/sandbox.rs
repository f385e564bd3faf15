//! What one attempt costs, from the request to the report, beside the same call in bare wasmtime.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::oneshot;
use wasmcron_attempt::{
    Attempt, Checkpoint, Context, Enqueue, Grants, Lease, Limits, LogLine, Machine, MachineSettings, ServiceError,
    Services,
};
use wasmcron_model::{Outcome, Time};
use wasmcron_sandbox::{Sandbox, Settings};
use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::edit::PLAIN;
use crate::report::{Report, time};
use crate::{Args, Result, SECOND, stopwatch};

const AT_LEAST: usize = 200;

pub fn measure(args: &Args, _: &str, report: &mut Report) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let noop = fs::read(args.handlers.join("noop.wasm"))?;
    let (ours, bare) = (runtime.block_on(attempt(&noop, "noop", report))?, runtime.block_on(bare_call(&noop))?);
    let ratio = ours.div_duration_f64(bare);
    report.add("noop: bare wasmtime", "", format!("{}, so {ratio:.2}x", time(bare))).target("2x", ratio <= 2.0);
    for (language, file, source) in PLAIN {
        let dir = tempfile::tempdir()?;
        let project = dir.path().join("plain");
        stopwatch::output(Command::new(&args.wasmcron).args(["new", "--lang", language]).arg(&project))?;
        fs::write(project.join(file), source)?;
        stopwatch::output(Command::new(&args.wasmcron).arg("build").arg(&project).arg("--out").arg(dir.path()))?;
        runtime.block_on(attempt(&fs::read(dir.path().join("plain.wasm"))?, language, report))?;
    }
    for path in &args.also {
        runtime.block_on(attempt(&fs::read(path)?, &path.display().to_string(), report))?;
    }
    Ok(())
}

async fn attempt(wasm: &[u8], name: &str, report: &mut Report) -> Result<Duration> {
    let cache = tempfile::tempdir()?;
    let settings = Settings { cache_dir: Some(cache.path().join("cache")), concurrency: 1_024, ..Settings::default() };
    let (sandbox, began) = (Sandbox::new(settings)?, Instant::now());
    sandbox.load(wasm)?;
    let compiled = began.elapsed();
    let handler = sandbox.load(wasm)?;
    let loads = format!("{}, cached {}", time(compiled), time(began.elapsed() - compiled));
    report.add(format!("{name}: compile"), "", loads);

    let (grants, services, lease) = (Arc::new(Grants::default()), Arc::new(Forgetful), Lease::endless());
    let machine = Machine::new(MachineSettings::default());
    let took = median(async || {
        let (_keep, abort) = oneshot::channel();
        let (grants, lease, services) = (grants.clone(), lease.clone(), services.clone());
        let attempt = Attempt { context: context(), limits: Limits::default(), grants, lease, abort, services };
        let report = machine.run(&*handler, attempt).await;
        if report.outcome == Outcome::Succeeded { Ok(()) } else { Err(format!("{name} failed: {report:?}").into()) }
    })
    .await?;
    report.add(format!("{name}: a fresh sandbox"), "", time(took));
    Ok(took)
}

struct Bare(WasiCtx, ResourceTable);

impl WasiView for Bare {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

/// A fresh instance with fuel and an empty WASI, from a pool that is tuned as the sandbox's is.
async fn bare_call(wasm: &[u8]) -> Result<Duration> {
    let mut pool = PoolingAllocationConfig::new();
    pool.linear_memory_keep_resident(1_280 << 10).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
    let engine = Engine::new(Config::new().consume_fuel(true).allocation_strategy(pool))?;
    let (component, mut linker) = (Component::new(&engine, wasm)?, Linker::new(&engine));
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    let linked = linker.instantiate_pre(&component)?;
    let export = component.get_export_index(None, "run").ok_or("the handler has no `run`")?;
    median(async || {
        let mut store = Store::new(&engine, Bare(WasiCtx::builder().build(), ResourceTable::new()));
        store.set_fuel(1_000_000)?;
        let instance = linked.instantiate_async(&mut store).await?;
        let run = instance.get_typed_func::<(), (std::result::Result<String, String>,)>(&mut store, export)?;
        Ok(run.call_async(&mut store, ()).await?.0.map(drop)?)
    })
    .await
}

async fn median(call: impl AsyncFn() -> Result<()>) -> Result<Duration> {
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.len() < AT_LEAST || began.elapsed() < SECOND * 2 {
        let called = Instant::now();
        call().await?;
        times.push(called.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2])
}

fn context() -> Context {
    Context {
        job: "bench".into(),
        run: "0123456789abcdef0123".into(),
        slot: Time::from_micros(1_799_053_200_000_000),
        attempt: 1,
        fence: 1_799_053_200_000_123,
        host: "bench".into(),
        shard: 0,
        shards: 1,
        parameter: None,
        key: None,
        group: None,
        span: Default::default(),
        revision: "".into(),
        input: None,
    }
}

type Served<T> = std::result::Result<T, ServiceError>;

struct Forgetful;

#[async_trait]
impl Services for Forgetful {
    fn log(&self, _: LogLine) {}

    fn progress(&self, _: wasmcron_model::Progress) {}

    async fn enqueue(&self, _: Enqueue) -> Served<String> {
        Ok(String::new())
    }

    async fn cancel(&self, _: &str, _: &str) -> Served<()> {
        Ok(())
    }

    async fn edit_schedule(&self, _: &str, _: &str, _: wasmcron_attempt::ScheduleEdit) -> Served<bool> {
        Ok(false)
    }

    async fn schedule(&self, _: &str, _: &str) -> Served<Option<wasmcron_attempt::KeyedSchedule>> {
        Ok(None)
    }

    async fn schedules(
        &self,
        _: &str,
        _: &str,
        _: Option<&str>,
        _: u32,
    ) -> Served<Vec<wasmcron_attempt::KeyedSchedule>> {
        Ok(Vec::new())
    }

    fn stopping(&self) -> bool {
        false
    }

    async fn checkpoint(&self) -> Served<Option<Checkpoint>> {
        Ok(None)
    }

    async fn save_checkpoint(&self, _: Vec<u8>) -> Served<()> {
        Ok(())
    }

    async fn state(&self, _: &str) -> Served<Option<Vec<u8>>> {
        Ok(None)
    }

    async fn save_state(&self, _: &str, _: Option<Vec<u8>>) -> Served<()> {
        Ok(())
    }
}
