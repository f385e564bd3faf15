//! What one attempt costs, from the request to the report, on one thread.
//!
//! ```sh
//! cargo build -p noop --target wasm32-wasip2 --profile guest --target-dir target/guests
//! cargo bench -p wasmcron-sandbox --bench attempt -- "$PWD/target/guests/wasm32-wasip2/guest/noop.wasm"
//! ```

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::oneshot;
use wasmcron_model::{Outcome, Time};
use wasmcron_sandbox::{
    Attempt, Checkpoint, Context, Enqueue, Grants, Lease, Limits, LogLine, Sandbox, ServiceError, Services, Settings,
    uptime,
};

const WARM_UP: usize = 100;
const MEASURE_FOR: Duration = Duration::from_secs(2);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let Some(path) = std::env::args().skip(1).find(|arg| !arg.starts_with('-')) else {
        eprintln!("nothing measured: give the absolute path of a .wasm file after `--`");
        return Ok(());
    };
    let wasm = std::fs::read(&path).map_err(|error| format!("{path}: {error}"))?;
    let cache = tempfile::tempdir()?;
    let sandbox = Sandbox::new(Settings {
        cache_dir: Some(cache.path().join("cache")),
        concurrency: 1024,
        ..Settings::default()
    })?;

    let started = Instant::now();
    sandbox.load(&wasm)?;
    let compiled = started.elapsed();
    let handler = sandbox.load(&wasm)?;
    println!("load: {compiled:.1?} to compile, {:.1?} from the cache", started.elapsed() - compiled);

    let (grants, services) = (Arc::new(Grants::default()), Arc::new(Forgetful));
    let lease = Lease::until(uptime() + Duration::from_secs(3600));
    let mut times = Vec::new();
    let started = Instant::now();
    while times.len() < 2 * WARM_UP || started.elapsed() < MEASURE_FOR {
        let begun = Instant::now();
        let (_keep, abort) = oneshot::channel();
        let (handler, grants, lease, services) = (handler.clone(), grants.clone(), lease.clone(), services.clone());
        let attempt = Attempt {
            work: wasmcron_sandbox::Work::Handler(handler),
            context: context(),
            limits: Limits::default(),
            grants,
            lease,
            abort,
            services,
        };
        let report = sandbox.run(attempt).await;
        times.push(begun.elapsed());
        if report.outcome != Outcome::Succeeded {
            return Err(format!("the attempt did not succeed: {report:?}").into());
        }
    }

    let times = &mut times[WARM_UP..];
    times.sort();
    let percentile = |percent: usize| times[times.len() * percent / 100];
    println!("attempt: p50 {:.1?}, p99 {:.1?}, of {}", percentile(50), percentile(99), times.len());
    Ok(())
}

fn context() -> Context {
    Context {
        job: "bench".to_owned(),
        run: "0123456789abcdef0123".to_owned(),
        slot: Time::from_micros(1_799_053_200_000_000),
        attempt: 1,
        fence: 1_799_053_200_000_123,
        host: "bench".to_owned(),
        shard: 0,
        shards: 1,
        parameter: None,
        revision: String::new(),
        input: None,
    }
}

struct Forgetful;

#[async_trait]
impl Services for Forgetful {
    fn log(&self, _: LogLine) {}

    fn progress(&self, _: wasmcron_model::Progress) {}

    async fn enqueue(&self, _: Enqueue) -> Result<String, ServiceError> {
        Ok(String::new())
    }

    async fn cancel(&self, _: &str, _: &str) -> Result<(), ServiceError> {
        Ok(())
    }

    fn stopping(&self) -> bool {
        false
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError> {
        Ok(None)
    }

    async fn save_checkpoint(&self, _: Vec<u8>) -> Result<(), ServiceError> {
        Ok(())
    }

    async fn state(&self, _: &str) -> Result<Option<Vec<u8>>, ServiceError> {
        Ok(None)
    }

    async fn save_state(&self, _: &str, _: Option<Vec<u8>>) -> Result<(), ServiceError> {
        Ok(())
    }
}
