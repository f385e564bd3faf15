//! What all routes share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;
use wasmcron_catalog::{DefaultsFile, Handlers};
use wasmcron_model::Time;

use super::Access;
use crate::control::{Control, HostView, JobView, Result};
use crate::coordinator::{MonitorUuids, Vitals};

/// Requests that use the store at once. The others wait their turn.
const MAX_AT_WORK: usize = 8;
const MAX_STREAMS: usize = 64;
/// A list is reused for this many times as long as it took to read, which bounds what readers cost the store.
const REUSE: u32 = 20;

pub type Site = Arc<Shared>;

/// What the server knows of the host that it is part of.
pub struct Host {
    pub vitals: Vitals,
    pub handlers: Handlers,
    pub uuids: MonitorUuids,
    pub defaults: DefaultsFile,
}

pub struct Shared {
    pub control: Control,
    pub access: Arc<Access>,
    pub uuids: MonitorUuids,
    pub vitals: Vitals,
    pub handlers: Handlers,
    pub defaults: DefaultsFile,
    pub turns: Arc<Semaphore>,
    pub streams: Arc<Semaphore>,
    /// Held while a handler is in memory.
    pub uploading: Arc<Semaphore>,
    overview: Mutex<Option<(Arc<Overview>, Instant)>>,
    is_outdated: AtomicBool,
}

#[derive(Default)]
pub struct Overview {
    pub now: Time,
    /// By name.
    pub jobs: Vec<JobView>,
    pub hosts: Vec<HostView>,
}

impl Shared {
    pub fn new(control: Control, access: Arc<Access>, Host { vitals, handlers, uuids, defaults }: Host) -> Site {
        let [turns, streams, uploading] = [MAX_AT_WORK, MAX_STREAMS, 1].map(|count| Arc::new(Semaphore::new(count)));
        let (overview, is_outdated) = Default::default();
        Arc::new(Shared {
            control,
            access,
            uuids,
            vitals,
            handlers,
            defaults,
            turns,
            streams,
            uploading,
            overview,
            is_outdated,
        })
    }

    /// At most a few seconds old, and never older than the last command through this host.
    pub async fn overview(&self) -> Result<Arc<Overview>> {
        let mut kept = self.overview.lock().await;
        kept.take_if(|(_, until)| self.is_outdated.swap(false, Ordering::Relaxed) || *until <= Instant::now());
        if let Some((overview, _)) = &*kept {
            return Ok(overview.clone());
        }
        let (began, control) = (Instant::now(), &self.control);
        let (now, jobs, hosts) = (control.now().await?, control.jobs().await?, control.hosts().await?);
        let until = Instant::now() + (began.elapsed() * REUSE).min(std::time::Duration::from_secs(5));
        Ok(kept.insert((Arc::new(Overview { now, jobs, hosts }), until)).0.clone())
    }

    pub fn note_change(&self) {
        self.is_outdated.store(true, Ordering::Relaxed);
    }
}
