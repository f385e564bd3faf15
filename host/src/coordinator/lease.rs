//! Drives the protocol's [`Keeper`] on a thread and a connection of its own, so that neither
//! handlers, nor compilation, nor big batches can delay a renewal. It does not even log.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, OptionFuture};
use tokio::sync::{OnceCell, mpsc};
use wasmcron_attempt::{Lease, uptime};
use wasmcron_model::{Record, Time, Write};
use wasmcron_protocol::{Keeper, KeeperOutput};
use wasmcron_store::{NO_JOB, Options, Store, StoreError};

use super::{LoopSender, Message, RequestKind};

pub enum Command {
    Advertise(String),
    ReportLoad(u32),
    ReportHeld(Option<Time>),
    Stop,
    Release,
}

pub struct LeaseThread {
    commands: mpsc::UnboundedSender<Command>,
    readings: Arc<Readings>,
}

/// What the node tells the keeper after each step, in microseconds. If its loop hangs, they grow old.
struct Readings {
    /// What the store's clock read when [`uptime`] was zero; 0 while unknown.
    boot_time: AtomicI64,
    worked_at: AtomicU64,
}

impl LeaseThread {
    pub fn spawn(
        keeper: Keeper,
        lease: Duration,
        mut options: Options,
        to_loop: LoopSender,
    ) -> io::Result<LeaseThread> {
        // A renewal that hangs must leave time for another, on a new connection.
        options.timeout = options.timeout.min(lease * 2 / 5);
        let (commands, inbox) = mpsc::unbounded_channel();
        let readings = Arc::new(Readings { boot_time: 0.into(), worked_at: (uptime().as_micros() as u64).into() });
        let driver = Driver { keeper, to_loop, readings: readings.clone(), lease: None };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let connection = Connection { options, store: OnceCell::new() };
        std::thread::Builder::new()
            .name("lease".into())
            .spawn(move || runtime.block_on(driver.run(&connection, inbox)))?;
        Ok(LeaseThread { commands, readings })
    }

    pub fn command(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    pub fn tell(&self, store_time: Option<Time>, worked_at: Duration, now: Duration) {
        self.readings.boot_time.store(store_time.map_or(0, |time| (time - now).micros()), Ordering::Relaxed);
        self.readings.worked_at.store(worked_at.as_micros() as u64, Ordering::Relaxed);
    }
}

struct Driver {
    keeper: Keeper,
    to_loop: LoopSender,
    readings: Arc<Readings>,
    /// The deadline that the sandbox checks.
    lease: Option<Lease>,
}

enum Answer {
    Committed(bool),
    Got(Option<Record>),
}

impl Driver {
    async fn run(mut self, connection: &Connection, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut asking: Option<BoxFuture<Result<Answer, StoreError>>> = None;
        let mut is_leaving = false;
        loop {
            let now = uptime();
            let boot_time = Some(self.readings.boot_time.load(Ordering::Relaxed)).filter(|micros| *micros != 0);
            let worked_at = Duration::from_micros(self.readings.worked_at.load(Ordering::Relaxed));
            for output in self.keeper.step(now, worked_at, boot_time.map(|micros| Time::from_micros(micros) + now)) {
                match output {
                    KeeperOutput::Commit(write) => {
                        let commit = connection.commit(write, is_leaving);
                        asking = Some(commit.map(|won| Ok(Answer::Committed(won? == [true]))).boxed());
                    }
                    KeeperOutput::Get(id) => {
                        let get = async move { connection.store().await?.get(&[id]).await };
                        asking = Some(get.map(|records| Ok(Answer::Got(records?.pop().flatten()))).boxed());
                    }
                    KeeperOutput::Held { host, deadline } => {
                        self.lease.iter().for_each(|lease| lease.extend(deadline));
                        // An attempt may have seen the old deadline pass an instant before this
                        // renewal came. That one stays fenced; later ones need a deadline that holds.
                        self.lease.take_if(|lease| !lease.is_held());
                        let lease = self.lease.get_or_insert_with(|| Lease::until(deadline)).clone();
                        self.to_loop.send(Message::LeaseHeld { host, deadline, lease });
                    }
                    KeeperOutput::Lost { loss, .. } => {
                        self.lease.take().iter().for_each(Lease::end);
                        self.to_loop.send(Message::LeaseLost(loss));
                    }
                    KeeperOutput::Released => return self.to_loop.send(Message::LeaseReleased),
                }
            }

            let sleep = self.keeper.next_wake().map(|wake| tokio::time::sleep(wake.saturating_sub(uptime())));
            tokio::select! {
                Some(answer) = OptionFuture::from(asking.as_mut()) => {
                    asking = None;
                    self.answered(answer);
                }
                command = commands.recv() => match command {
                    Some(Command::Advertise(hash)) => self.keeper.advertise(hash),
                    Some(Command::ReportLoad(load)) => self.keeper.report_load(load, uptime()),
                    Some(Command::ReportHeld(held)) => self.keeper.report_held(held),
                    Some(Command::Stop) => {
                        is_leaving = true;
                        self.keeper.stop();
                    }
                    Some(Command::Release) => self.keeper.release(),
                    None => return,
                },
                Some(()) = OptionFuture::from(sleep) => {}
            }
        }
    }

    fn answered(&mut self, answer: Result<Answer, StoreError>) {
        match &answer {
            Ok(Answer::Committed(won)) => self.keeper.committed(*won, uptime()),
            Ok(Answer::Got(record)) => self.keeper.got(record.as_ref(), uptime()),
            Err(_) => self.keeper.failed(uptime()),
        }
        self.to_loop.send(Message::StoreAnswered(RequestKind::Lease, answer.map(drop)));
    }
}

/// Opened by the first request that finds the store there.
struct Connection {
    options: Options,
    store: OnceCell<Arc<dyn Store>>,
}

impl Connection {
    async fn store(&self) -> Result<&Arc<dyn Store>, StoreError> {
        self.store.get_or_try_init(|| wasmcron_store::open(&self.options)).await
    }

    /// A renewal wakes nobody, but hosts that rest must hear of one that leaves.
    async fn commit(&self, write: Write, is_leaving: bool) -> Result<Vec<bool>, StoreError> {
        let store = self.store().await?;
        let won = store.commit(&[write]).await?;
        if is_leaving {
            let _ = store.wake(NO_JOB).await;
        }
        Ok(won)
    }
}
