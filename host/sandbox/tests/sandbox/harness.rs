//! A sandbox, and services that remember what a handler did.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use async_trait::async_trait;
use tokio::sync::{Notify, oneshot};
use wasmcron_attempt::{
    Attempt, Checkpoint, Context, Enqueue, Handler, Lease, Level, Limits, LogLine, Machine, MachineSettings, Report,
    ServiceError, Services,
};
use wasmcron_model::{Outcome, Progress};
use wasmcron_sandbox::{Sandbox, Settings};

pub static SANDBOX: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::new(Settings { concurrency: 256, ..Settings::default() }).unwrap());
pub static MACHINE: LazyLock<Machine> = LazyLock::new(|| machine(16 << 30));

pub fn machine(memory: u64) -> Machine {
    Machine::new(MachineSettings { memory: Some(memory), ..MachineSettings::default() })
}

#[derive(Default)]
pub struct Recorder {
    pub log: Mutex<Vec<LogLine>>,
    pub logged: Notify,
    pub checkpoint: Mutex<Option<Checkpoint>>,
    pub state: Mutex<BTreeMap<String, Vec<u8>>>,
    pub stopping: bool,
    /// The answer to every write.
    pub refusal: Option<ServiceError>,
    /// Ended by the first line of the log, in the middle of the handler's turn.
    pub lease_to_end: Option<Lease>,
}

impl Recorder {
    pub fn lines(&self, level: Level) -> Vec<String> {
        self.log.lock().unwrap().iter().filter(|line| line.level == level).map(|line| line.text.clone()).collect()
    }

    fn accept_write(&self) -> Result<(), ServiceError> {
        self.refusal.clone().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Services for Recorder {
    fn log(&self, line: LogLine) {
        self.log.lock().unwrap().push(line);
        self.logged.notify_one();
        if let Some(lease) = &self.lease_to_end {
            lease.end();
        }
    }

    fn progress(&self, _: Progress) {}

    async fn enqueue(&self, _: Enqueue) -> Result<String, ServiceError> {
        unreachable!("the system tests cover runs")
    }

    async fn cancel(&self, _: &str, _: &str) -> Result<(), ServiceError> {
        unreachable!("the system tests cover runs")
    }

    async fn edit_schedule(&self, _: &str, _: &str, _: wasmcron_attempt::ScheduleEdit) -> Result<bool, ServiceError> {
        unreachable!("the system tests cover schedules")
    }

    async fn schedule(&self, _: &str, _: &str) -> Result<Option<wasmcron_attempt::KeyedSchedule>, ServiceError> {
        unreachable!("the system tests cover schedules")
    }

    async fn schedules(
        &self,
        _: &str,
        _: &str,
        _: Option<&str>,
        _: u32,
    ) -> Result<Vec<wasmcron_attempt::KeyedSchedule>, ServiceError> {
        unreachable!("the system tests cover schedules")
    }

    fn stopping(&self) -> bool {
        self.stopping
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError> {
        Ok(self.checkpoint.lock().unwrap().clone())
    }

    async fn save_checkpoint(&self, value: Vec<u8>) -> Result<(), ServiceError> {
        self.accept_write()?;
        *self.checkpoint.lock().unwrap() = Some(Checkpoint { value, revision: "rev-1".to_owned() });
        Ok(())
    }

    async fn state(&self, key: &str) -> Result<Option<Vec<u8>>, ServiceError> {
        Ok(self.state.lock().unwrap().get(key).cloned())
    }

    async fn save_state(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), ServiceError> {
        self.accept_write()?;
        let mut state = self.state.lock().unwrap();
        match value {
            Some(value) => state.insert(key.to_owned(), value),
            None => state.remove(key),
        };
        Ok(())
    }
}

pub fn load(wasm: &[u8]) -> Arc<dyn Handler> {
    SANDBOX.load(wasm).unwrap()
}

/// With default limits, no grants, and nothing to stop it.
pub fn attempt(services: &Arc<Recorder>) -> Attempt {
    Attempt {
        context: Context {
            job: "report".into(),
            run: "run-7".into(),
            slot: "2027-01-04T09:00:00.25Z".parse().unwrap(),
            attempt: 2,
            fence: 1_799_053_200_000_123,
            host: "alpha".into(),
            shard: 3,
            shards: 4,
            parameter: None,
            key: None,
            group: None,
            span: Default::default(),
            revision: "rev-1".into(),
            input: Some("the input".to_owned()),
        },
        limits: Limits::default(),
        grants: Arc::default(),
        lease: Lease::endless(),
        abort: oneshot::channel().1,
        services: services.clone(),
    }
}

pub async fn run(wasm: &[u8]) -> (Report, Arc<Recorder>) {
    run_with(wasm, |_| {}).await
}

pub async fn run_with(wasm: &[u8], change: impl FnOnce(&mut Attempt)) -> (Report, Arc<Recorder>) {
    let recorder = Arc::default();
    let mut attempt = attempt(&recorder);
    change(&mut attempt);
    (MACHINE.run(&*load(wasm), attempt).await, recorder)
}

/// Starts an attempt, and returns once its handler has logged.
pub async fn start(
    handler: &Arc<dyn Handler>,
    attempt: Attempt,
    recorder: &Recorder,
) -> tokio::task::JoinHandle<Report> {
    let handler = handler.clone();
    let mut running = tokio::spawn(async move { MACHINE.run(&*handler, attempt).await });
    tokio::select! {
        biased;
        () = recorder.logged.notified() => running,
        report = &mut running => panic!("it ended before it logged: {report:?}"),
    }
}

#[track_caller]
pub fn assert_ended(report: &Report, outcome: Outcome, error: &str) {
    assert_eq!(report.outcome, outcome, "{report:?}");
    assert!(report.error.as_ref().is_some_and(|text| text.contains(error)), "no {error:?} in {report:?}");
}

#[track_caller]
pub fn assert_succeeded(report: &Report) {
    assert_eq!((report.outcome, &report.error), (Outcome::Succeeded, &None));
}
