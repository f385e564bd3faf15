//! The jobs that this host runs: those of its directory and those from the store, as far as its flags allow.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use wasmcron_catalog::{Job, Permits, Problem, Update};
use wasmcron_model::Name;

#[derive(Clone, Copy)]
pub enum Source {
    Directory,
    Store,
}

/// A source's jobs by name, and its problems.
type Offer = (HashMap<String, Arc<Job>>, Vec<Problem>);

pub struct Shelf {
    permits: Permits,
    /// One for each [`Source`].
    offered: [Offer; 2],
    refusals: BTreeMap<String, Problem>,
    held: HashMap<Name, Arc<Job>>,
}

impl Shelf {
    pub fn new(permits: Permits) -> Shelf {
        Shelf { permits, offered: Default::default(), refusals: BTreeMap::new(), held: HashMap::new() }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Job>> {
        self.held.get(name)
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.offered.iter().flat_map(|(_, problems)| problems).chain(self.refusals.values())
    }

    /// Takes what has changed in one source, and tells what that changes for the host.
    pub fn update(&mut self, source: Source, Update { changed, removed: mut names, problems }: Update) -> Update {
        let (jobs, known_problems) = &mut self.offered[source as usize];
        names.iter().for_each(|name| drop(jobs.remove(name)));
        names.extend(changed.iter().map(|job| job.name.clone()));
        jobs.extend(changed.into_iter().map(|job| (job.name.clone(), job)));
        *known_problems = problems;

        let (mut changed, mut removed) = (Vec::new(), Vec::new());
        for name in names {
            match self.choose(&name) {
                Some(job) if self.held.get(&*name).is_some_and(|held| Arc::ptr_eq(held, &job)) => {}
                Some(job) => {
                    changed.push(job.clone());
                    self.held.insert(name.into(), job);
                }
                None => removed.extend(self.held.remove(&*name).map(|_| name)),
            }
        }
        Update { changed, removed, problems: self.problems().cloned().collect() }
    }

    /// As with a broken file, the last good version goes on in place of one that is refused.
    fn choose(&mut self, name: &str) -> Option<Arc<Job>> {
        self.refusals.remove(name);
        let [in_directory, deployed] = self.offered.each_ref().map(|(jobs, _)| jobs.get(name));
        let job = in_directory.or(deployed)?;
        if let Err(refusal) = self.permits.check(job) {
            self.refusals.insert(name.to_owned(), refusal);
            return self.held.get(name).filter(|held| held.is_deployed() == job.is_deployed()).cloned();
        }
        if in_directory.and(deployed).is_some() {
            let message =
                format!("the job {name:?} is also deployed, and this file wins; remove it, or undeploy the job");
            self.refusals.insert(name.to_owned(), Problem::of_job(name, &job.file, &message));
        }
        Some(job.clone())
    }
}
