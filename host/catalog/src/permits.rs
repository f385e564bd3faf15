//! What a host's flags allow. A job in the directory is the operator's own, and needs leave only to run a command.

use std::path::PathBuf;

use wasmcron_http::{AllowList, Origin, Pattern, WebhookRequest};
use wasmcron_native::{ExecPolicy, Text};

use crate::values::SECRET;
use crate::work::Work;
use crate::{Job, Problem};

#[derive(Clone, Default)]
pub struct Permits {
    pub exec: ExecPolicy,
    pub http: AllowList,
    pub tcp: wasmcron_net::AllowList<wasmcron_net::Endpoint>,
    /// These paths have no links in them.
    pub dirs: Vec<PathBuf>,
    pub secrets: Vec<String>,
}

impl Permits {
    /// The problem names the flag to add.
    pub fn check(&self, job: &Job) -> Result<(), Problem> {
        let exec =
            if let Work::Command(command) = &job.work { self.exec.check(command, &job.grants.env) } else { Ok(()) };
        exec.and_then(|()| if job.is_deployed() { self.check_grants(job) } else { Ok(()) })
            .map_err(|message| Problem::of_job(&job.name, &*job.file, &message))
    }

    fn check_grants(&self, job: &Job) -> Result<(), String> {
        // The address in the host's own defaults is the operator's choice, and gives the job nothing.
        let alert = Some(&job.definition.policy.alert).filter(|alert| !job.defaults.direct(alert));
        let (grants, alert) = (&job.grants, alert.cloned().unwrap_or_default());
        let webhook = if let Work::Webhook(webhook) = &job.work { Some(webhook) } else { None };
        let lacks = |flag: &str, value: &dyn std::fmt::Display| {
            Err(format!("a deployed job gets only what the host allows; start it with {flag} {value}"))
        };

        let url = webhook.and_then(|webhook| if let Text::Plain(url) = &webhook.url { Some(url) } else { None });
        let origins =
            alert.to.iter().chain(url).filter_map(|url| Origin::of(&WebhookRequest::parse_url(url).ok()?).ok());
        let mut patterns = origins.map(Pattern::from).chain(grants.http.patterns().iter().cloned());
        if let Some(pattern) = patterns.find(|pattern| !self.http.covers(pattern)) {
            return lacks("--allow-http", &pattern);
        }
        if let Some(pattern) = grants.tcp.patterns().iter().find(|pattern| !self.tcp.covers(pattern)) {
            return lacks("--allow-tcp", pattern);
        }

        let mut secrets = (grants.secret_names().chain(&alert.secret).map(String::as_str))
            .chain(alert.to.iter().filter_map(|to| to.strip_prefix(SECRET)))
            .chain(webhook.into_iter().flat_map(|webhook| webhook.secrets()));
        if let Some(name) = secrets.find(|name| self.secrets.iter().all(|allowed| allowed != name)) {
            return lacks("--allow-secret", &name);
        }

        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        let mut dirs = grants.dirs.iter().map(|dir| real(&dir.host));
        match dirs.find(|dir| !self.dirs.iter().any(|allowed| dir.starts_with(allowed))) {
            Some(dir) => lacks("--allow-dir", &dir.display()),
            None => Ok(()),
        }
    }

    /// Has each attempt check its directories again, since a handler may since have put a link in the place of one.
    pub fn confine(&self, job: &mut Job) {
        if !job.grants.dirs.is_empty() {
            std::sync::Arc::make_mut(&mut job.grants).dirs_within = Some(self.dirs.clone());
        }
    }
}
