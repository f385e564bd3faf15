//! What an application's token reaches: the routes that are opened to it, for the jobs that it names.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request};
use axum::http::{Method, StatusCode};

use super::Fault;
use crate::control::{Control, Error};

/// The jobs that a token names.
#[derive(Clone, Debug)]
pub struct Application(Arc<BTreeSet<String>>);

/// Every route that is not in here is closed to applications, so a new one is closed until it is opened.
#[derive(Default)]
pub struct OpenRoutes(Vec<(Method, String)>);

impl OpenRoutes {
    pub fn add(&mut self, route: (Method, String)) {
        self.0.push(route);
    }

    pub fn admit(&self, request: &Request) -> Result<(), Fault> {
        let pattern = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
        if self.0.iter().any(|(method, path)| method == request.method() && pattern == Some(path)) {
            return Ok(());
        }
        let why = "an application's token may only enqueue, schedule and look at the jobs that it names, under /api/v1";
        Err(Fault::new(StatusCode::FORBIDDEN, why))
    }
}

impl Application {
    pub fn new(jobs: BTreeSet<String>) -> Application {
        Application(Arc::new(jobs))
    }

    /// Checks the first parameter of a route's path. To an application, the runs of other jobs do not exist.
    pub(super) async fn require_own(&self, parameter: &str, value: &str, control: &Control) -> Result<(), Fault> {
        match parameter {
            "job" if self.0.contains(value) => Ok(()),
            "run" if self.0.contains(&*control.run(value).await?.job) => Ok(()),
            "run" => Err(Error::NoSuchRun(value.to_owned()).into()),
            _ => {
                let why = format!("this token does not name the job {value:?}; add it to the hosts' --app-token");
                Err(Fault::new(StatusCode::FORBIDDEN, why))
            }
        }
    }
}
