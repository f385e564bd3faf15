//! The jobs that this host runs: those of its directory and those from the store, as far as its flags allow.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use wasmcron_catalog::{Job, Permits, Problem, Update};
use wasmcron_model::Name;

#[derive(Clone, Copy)]
pub enum Source {
    /// Its updates list all its problems.
    Directory,
    /// Its updates list only the problems of the jobs that have changed.
    Store,
}

pub struct Registry {
    permits: Permits,
    /// The jobs of each [`Source`], by name.
    offered: [HashMap<Name, Arc<Job>>; 2],
    directory_problems: Vec<Problem>,
    deployed_problems: BTreeMap<String, Vec<Problem>>,
    refusals: BTreeMap<String, Problem>,
    held: HashMap<Name, Arc<Job>>,
}

impl Registry {
    pub fn new(permits: Permits) -> Registry {
        let (offered, directory_problems, deployed_problems, refusals, held) = Default::default();
        Registry { permits, offered, directory_problems, deployed_problems, refusals, held }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Job>> {
        self.held.get(name)
    }

    pub fn count(&self) -> usize {
        self.held.len()
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.directory_problems.iter().chain(self.deployed_problems.values().flatten()).chain(self.refusals.values())
    }

    /// Takes what has changed in one source, and tells what that changes for the host and which problems are new.
    pub fn update(&mut self, source: Source, Update { changed, removed: mut names, mut problems }: Update) -> Update {
        let jobs = &mut self.offered[source as usize];
        names.iter().for_each(|name| drop(jobs.remove(name.as_str())));
        names.extend(changed.iter().map(|job| job.name.clone()));
        jobs.extend(changed.into_iter().map(|job| (Name::new(&job.name), job)));
        let replaced = self.replace_problems(source, &names, &problems);
        let replaced = replaced.iter().chain(names.iter().filter_map(|name| self.refusals.get(name)));
        let known: HashSet<String> = replaced.map(ToString::to_string).collect();

        let (mut changed, mut removed) = (Vec::new(), Vec::new());
        for name in names {
            let chosen = self.choose(&name);
            problems.extend(self.refusals.get(&name).cloned());
            match chosen {
                Some(job) if self.held.get(&*name).is_some_and(|held| Arc::ptr_eq(held, &job)) => {}
                Some(job) => {
                    changed.push(job.clone());
                    self.held.insert(name.into(), job);
                }
                None => removed.extend(self.held.remove(&*name).map(|_| name)),
            }
        }
        problems.retain(|problem| !known.contains(&problem.to_string()));
        Update { changed, removed, problems }
    }

    /// Returns the problems that were there before.
    fn replace_problems(&mut self, source: Source, names: &[String], problems: &[Problem]) -> Vec<Problem> {
        if let Source::Directory = source {
            return std::mem::replace(&mut self.directory_problems, problems.to_vec());
        }
        let concerned = names.iter().chain(problems.iter().flat_map(|problem| &problem.jobs));
        let before = concerned.filter_map(|job| self.deployed_problems.remove(job)).flatten().collect();
        for problem in problems {
            for job in &problem.jobs {
                self.deployed_problems.entry(job.clone()).or_default().push(problem.clone());
            }
        }
        before
    }

    /// As with a broken file, the last good version goes on in place of one that is refused.
    fn choose(&mut self, name: &str) -> Option<Arc<Job>> {
        self.refusals.remove(name);
        let [in_directory, deployed] = self.offered.each_ref().map(|jobs| jobs.get(name));
        let job = in_directory.or(deployed)?;
        if let Err(refusal) = self.permits.check(job) {
            self.refusals.insert(name.to_owned(), refusal);
            return self.held.get(name).filter(|held| held.is_deployed() == job.is_deployed()).cloned();
        }
        if in_directory.and(deployed).is_some() {
            let message =
                format!("the job {name:?} is also deployed, and this file wins; remove it, or undeploy the job");
            self.refusals.insert(name.to_owned(), Problem::of_job(name, &*job.file, &message));
        }
        Some(job.clone())
    }
}
