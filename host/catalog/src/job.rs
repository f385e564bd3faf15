//! A job that is ready to run.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};
use wasmcron_attempt::{Dir, Grants, Limits};
use wasmcron_protocol::Definition;
use wasmcron_protocol::stored::DEPLOYED;

use crate::claims::Claim;
use crate::handlers::Compiled;
use crate::job_file::{Defaults, Spec};
use crate::keys::{self, KEYS};
use crate::paths::Root;
use crate::settings::{Mount, Settings, kind_of};
use crate::work::Work;

pub struct Job {
    pub name: String,
    /// The job file, or the `.wasm` if there is none.
    pub file: Arc<Path>,
    pub definition: Arc<Definition>,
    pub work: Work,
    pub limits: Limits,
    pub grants: Arc<Grants>,
    /// `allow.jobs`, sorted.
    pub(crate) allowed_jobs: Vec<String>,
    /// The directory's keys for `file` and for the handler.
    pub(crate) source: Arc<Path>,
    pub(crate) handler_file: Option<Arc<Path>>,
    spec: Arc<Spec>,
    pub(crate) defaults: Arc<Defaults>,
    compiled: Option<Arc<Compiled>>,
    calendar_digests: Box<[String]>,
}

impl Job {
    /// `None` if the settings name no work, and there is no handler.
    pub(crate) fn new(claim: &Claim, compiled: Option<&Arc<Compiled>>, settings: Settings, root: &Root) -> Option<Job> {
        let work = compiled.map(|compiled| Work::Handler(compiled.handler.clone())).or_else(|| settings.work(root))?;
        let mut revision = revision(&work, claim, &settings);
        if root.is_store() {
            revision.replace_range(..DEPLOYED.len(), DEPLOYED);
        }
        Some(Job {
            name: claim.spec.name.clone(),
            file: root.show(claim.path).into(),
            work,
            grants: grants(&settings, root),
            limits: settings.limits,
            definition: Arc::new(Definition { revision, policy: settings.policy }),
            allowed_jobs: settings.allowed_jobs,
            source: claim.source.clone(),
            handler_file: claim.handler_file.cloned(),
            spec: claim.spec.clone(),
            defaults: claim.defaults.clone(),
            compiled: compiled.cloned(),
            calendar_digests: claim.calendar_digests().cloned().collect(),
        })
    }

    /// Whether it came through the store.
    pub fn is_deployed(&self) -> bool {
        self.definition.revision.starts_with(DEPLOYED)
    }

    /// Whether its handler may enqueue and cancel runs of `job`.
    pub fn may_enqueue(&self, job: &str) -> bool {
        job == self.name || self.allowed_jobs.iter().any(|allowed| allowed == job)
    }

    /// Whether [`Job::new`] would only make this job again.
    pub(crate) fn is_made_from(&self, claim: &Claim, compiled: Option<&Arc<Compiled>>) -> bool {
        self.spec.fingerprint == claim.spec.fingerprint
            && Arc::ptr_eq(&self.defaults, claim.defaults)
            && self.compiled.as_ref().map(Arc::as_ptr) == compiled.map(Arc::as_ptr)
            && self.source == *claim.source
            && self.calendar_digests.iter().eq(claim.calendar_digests())
            && claim.calendars.iter().all(|file| file.content.is_ok())
    }

    /// The settings as they were before [`Settings::combine`].
    pub(crate) fn settings(&self) -> Settings {
        Settings::of(&self.defaults, self.compiled.as_ref(), &self.spec)
    }

    /// Whether this is a `.wasm` without a job file.
    pub(crate) fn is_bare(&self) -> bool {
        self.handler_file.as_ref() == Some(&self.source)
    }
}

/// Hashes only the keys that the job file and its defaults set, so that a release with more keys computes the same revision.
fn revision(work: &Work, claim: &Claim, settings: &Settings) -> String {
    let mut written: Vec<_> = claim.spec.keys().chain(keys::defaulted(settings)).collect();
    if written.iter().any(|key| key.name == "schedule") {
        // A `CRON_TZ=` prefix sets the zone too.
        written.extend(keys::find("timezone"));
    }
    if matches!(work, Work::Command(_)) {
        // A store keeps a job's policy until its revision changes, and stores hold commands with 2 as this default.
        written.extend(keys::find("takeovers"));
    }
    written.sort_unstable_by_key(|key| key.name);
    written.dedup_by_key(|key| key.name);

    let mut hash = match work {
        Work::Handler(handler) => Sha256::new_with_prefix(handler.digest()),
        other => Sha256::new_with_prefix(other.kind()),
    };
    for key in written {
        hash.update(format!("\n{}={}", key.name, (key.show)(settings)));
    }
    claim.calendar_digests().for_each(|digest| hash.update(format!("\n{digest}")));
    hex::encode(&hash.finalize()[..8])
}

fn grants(settings: &Settings, root: &Root) -> Arc<Grants> {
    static NOTHING: LazyLock<Arc<Grants>> = LazyLock::new(Arc::default);
    let dir = |mount: &Mount, writable| Dir { host: root.resolve(&mount.host), guest: mount.guest.clone(), writable };
    let writable = settings.dirs.iter().map(|mount| dir(mount, true));
    let dirs: Vec<Dir> = writable.chain(settings.read_dirs.iter().map(|mount| dir(mount, false))).collect();
    let grants = Grants {
        args: settings.args.clone(),
        env: settings.env.clone(),
        dirs,
        dirs_within: None,
        http: settings.http.clone(),
        tcp: settings.tcp.clone(),
        secrets: settings.secrets.clone(),
        secret_headers: settings.secret_headers.clone(),
        databases: settings.databases.clone(),
        // Markers are kept for as long as the run can be retried.
        keep_steps: if settings.databases.is_empty() { Duration::ZERO } else { settings.policy.keep_for },
    };
    if grants == **NOTHING { NOTHING.clone() } else { Arc::new(grants) }
}

/// `name`, `revision`, and every key that its kind of job has, in its canonical spelling.
impl Serialize for Job {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut settings = self.settings();
        if let Some(conflict) = settings.combine().pop() {
            return Err(S::Error::custom(conflict.message));
        }
        let file_name = self.handler_file.as_deref().and_then(Path::file_name);
        settings.handler = settings.handler.or(file_name.map(|name| name.display().to_string()));

        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("name", &self.name)?;
        object.serialize_entry("revision", &self.definition.revision)?;
        let mut tables = Map::new();
        for key in KEYS.iter().filter(|key| kind_of(key.name).is_none_or(|kind| kind == self.work.kind())) {
            let value = (key.show)(&settings);
            match key.name.split_once('.') {
                Some((table, name)) => tables.entry(table).or_insert(Json::Null)[name] = value,
                None => object.serialize_entry(key.name, &value)?,
            }
        }
        tables.iter().try_for_each(|(name, table)| object.serialize_entry(name, table))?;
        object.end()
    }
}

/// Leaves out the grants, since an environment may hold passwords.
impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Job { name, file, definition, .. } = self;
        f.debug_struct("Job").field("name", name).field("file", file).field("definition", definition).finish()
    }
}
