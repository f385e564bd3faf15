//! The file of the operator's defaults, which the jobs of the directory and the deployed ones both follow.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::disk::{self, FileError};
use super::{QUIET, Tracked, recheck};
use crate::Problem;
use crate::job_file::{self, Defaults};

/// Clones share everything. The default value stands for no file, and sets nothing.
#[derive(Clone, Default)]
pub struct DefaultsFile(Arc<Mutex<Followed>>);

#[derive(Default)]
struct Followed {
    file: Option<Tracked<()>>,
    latest: DefaultsReading,
}

/// What a look at the file has found.
#[derive(Clone, Default)]
pub struct DefaultsReading {
    /// The last good version. It stays the same allocation for as long as the text does.
    pub defaults: Arc<Defaults>,
    /// What is wrong with the file as it is now.
    pub problems: Vec<Problem>,
    pub(crate) is_changing: bool,
}

impl DefaultsFile {
    /// Fails unless the file is sound, since no job may run without the defaults that it was meant to have.
    pub fn open(path: &Path) -> Result<DefaultsFile, Vec<Problem>> {
        let mut file = Tracked::named(path, Duration::ZERO, Instant::now());
        let latest = DefaultsReading { defaults: Arc::new(read(&mut file)?), ..DefaultsReading::default() };
        Ok(DefaultsFile(Arc::new(Mutex::new(Followed { file: Some(file), latest }))))
    }

    /// The last good version, as of the last look.
    pub fn current(&self) -> Arc<Defaults> {
        self.lock().latest.defaults.clone()
    }

    /// Reads the file again if it has changed, and has been quiet since.
    pub fn look(&self, now: Instant) -> DefaultsReading {
        let Followed { file, latest } = &mut *self.lock();
        let Some(file) = file else { return latest.clone() };
        file.observe(disk::stamp(&file.path), now);
        if file.due(QUIET).is_some_and(|due| due <= now) {
            let found = read(file);
            recheck(file, QUIET, now);
            match found {
                _ if !file.is_settled() => {}
                Ok(found) if found.spec.fingerprint == latest.defaults.spec.fingerprint => latest.problems.clear(),
                Ok(found) => (latest.defaults, latest.problems) = (Arc::new(found), Vec::new()),
                Err(problems) => latest.problems = problems,
            }
        }
        latest.is_changing = !file.is_settled();
        latest.clone()
    }

    fn lock(&self) -> MutexGuard<'_, Followed> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PartialEq for DefaultsReading {
    fn eq(&self, other: &DefaultsReading) -> bool {
        Arc::ptr_eq(&self.defaults, &other.defaults)
            && (&self.problems, self.is_changing) == (&other.problems, other.is_changing)
    }
}

fn read(file: &mut Tracked<()>) -> Result<Defaults, Vec<Problem>> {
    let bytes = file.stamp.clone().and_then(|_| disk::read(&file.path, job_file::MAX_BYTES));
    file.settle(bytes.as_ref().map(drop).map_err(FileError::clone));
    let message = match bytes {
        Ok(bytes) => return Defaults::parse(&file.path, bytes),
        Err(FileError::Missing) => "the file of defaults does not exist; create it, or name another".to_owned(),
        Err(FileError::Invalid(_)) if !file.path.is_file() => "this is not a regular file; name a TOML file".to_owned(),
        Err(FileError::Invalid(message) | FileError::Unreadable(message)) => message,
    };
    Err(vec![Problem::new(&file.path, message)])
}
