//! What is wrong with a jobs directory, for people to read.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use wasmcron_model::text::printable;

const MAX_PROBLEMS_PER_FILE: usize = 1_000;

/// One mistake, where it is, and how to fix it.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub file: PathBuf,
    pub line: Option<usize>,
    /// The jobs that it keeps from loading, as far as they are known.
    pub jobs: Vec<String>,
    pub message: String,
}

impl Problem {
    pub fn of_job(job: &str, file: impl Into<PathBuf>, message: &str) -> Problem {
        Problem { jobs: vec![job.to_owned()], ..Problem::new(file, message) }
    }

    pub(crate) fn new(file: impl Into<PathBuf>, message: impl Into<String>) -> Problem {
        Problem { file: file.into(), line: None, jobs: Vec::new(), message: printable(&message.into()).into_owned() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.file.to_string_lossy()))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for Problem {}

/// Collects problems in order of file and line. One that many jobs share is listed once.
#[derive(Default)]
pub(crate) struct Report(BTreeMap<PathBuf, FileReport>);

type FileReport = BTreeMap<(Option<usize>, String), Vec<String>>;

impl Report {
    pub fn add(&mut self, file: PathBuf, line: Option<usize>, message: &str, job: Option<&str>) {
        let jobs = self.0.entry(file).or_default().entry((line, message.to_owned())).or_default();
        jobs.extend(job.map(str::to_owned));
    }

    pub fn add_problem(&mut self, Problem { file, line, jobs, message }: Problem) {
        self.0.entry(file).or_default().entry((line, message)).or_default().extend(jobs);
    }

    pub fn into_problems(self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (file, found) in self.0 {
            let mut found = found.into_iter();
            let listed = found.by_ref().take(MAX_PROBLEMS_PER_FILE);
            problems.extend(listed.map(|((line, message), jobs)| Problem {
                line,
                jobs,
                ..Problem::new(&file, message)
            }));
            if found.len() > 0 {
                let rest = Problem::new(file, format!("and {} more problems; fix the ones above first", found.len()));
                problems.push(Problem { jobs: found.flat_map(|(_, jobs)| jobs).collect(), ..rest });
            }
        }
        for problem in &mut problems {
            problem.jobs.sort_unstable();
            problem.jobs.dedup();
        }
        problems
    }
}
