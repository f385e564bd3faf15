//! All that a test's host knows, and how the SDK's calls find it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::http::{SentRequest, Server};
use super::sql::Databases;
use crate::NewRun;
use crate::host::schedules::Entry;

pub(crate) type Shared = Rc<RefCell<World>>;

thread_local! {
    static CURRENT: RefCell<Option<Shared>> = const { RefCell::new(None) };
}

pub(crate) struct World {
    pub job: String,
    pub slot: (String, u64),
    pub input: Option<String>,
    pub key: Option<String>,
    pub group: Option<String>,
    pub args: Vec<String>,
    pub shard: u32,
    pub shards: u32,
    pub parameter: Option<String>,
    pub revision: String,
    pub stopping: bool,
    pub secrets: BTreeMap<String, String>,
    pub server: Option<Rc<Server>>,

    pub run: u32,
    pub is_run_open: bool,
    pub attempt: u32,
    pub fence: u64,

    pub log: Vec<String>,
    /// With the revision that saved it.
    pub checkpoint: Option<(Vec<u8>, String)>,
    pub state: BTreeMap<String, Vec<u8>>,
    pub requests: Vec<SentRequest>,
    pub sql: Databases,
    pub queue: Vec<Queued>,
    /// By job, and then by key.
    pub schedules: BTreeMap<String, BTreeMap<String, Entry>>,
    pub progress: Option<(u64, u64, Option<u64>)>,
    pub wants_more: bool,
}

pub(crate) struct Queued {
    pub run: NewRun,
    /// The run that asked for it, and its last attempt to do so.
    pub by: (u32, u32),
    pub is_cancelled: bool,
}

impl Default for World {
    fn default() -> World {
        World {
            job: "test".to_owned(),
            slot: ("2030-01-01T00:00:00Z".to_owned(), 1_893_456_000_000),
            input: None,
            key: None,
            group: None,
            args: Vec::new(),
            shard: 0,
            shards: 1,
            parameter: None,
            revision: "test".to_owned(),
            stopping: false,
            secrets: BTreeMap::new(),
            server: None,
            run: 0,
            is_run_open: false,
            attempt: 0,
            fence: 0,
            log: Vec::new(),
            checkpoint: None,
            state: BTreeMap::new(),
            requests: Vec::new(),
            sql: Databases::default(),
            queue: Vec::new(),
            schedules: BTreeMap::new(),
            progress: None,
            wants_more: false,
        }
    }
}

impl World {
    pub fn begin_attempt(&mut self) {
        if !self.is_run_open {
            (self.run, self.attempt, self.checkpoint, self.progress) = (self.run + 1, 0, None, None);
        }
        (self.attempt, self.fence) = (self.attempt + 1, self.fence + 1);
        (self.is_run_open, self.wants_more) = (true, false);
        self.log.clear();
    }
}

/// Makes `world` this thread's host until `work` returns or panics.
pub(super) fn enter<T>(world: &Shared, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Shared>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }

    let _restore = Restore(CURRENT.replace(Some(world.clone())));
    work()
}

/// `work` must not call the test's own code, which may look at the host.
pub(crate) fn with<T>(work: impl FnOnce(&mut World) -> T) -> T {
    let world = CURRENT.with_borrow(Clone::clone);
    work(&mut world.expect("outside wasmcron, the SDK works only within `TestHost::run`").borrow_mut())
}

pub(super) fn is_entered() -> bool {
    CURRENT.with_borrow(Option::is_some)
}
