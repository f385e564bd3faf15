//! One attempt, from its secrets to its report.

mod guard;
mod instance;
mod last_words;
mod log;
mod mask;
mod memory;
mod open_files;
mod secrets;
mod stdio;
mod text;
mod verdict;
mod waiting;
mod wasi;

use std::sync::Arc;

use wasmcron_http::SecretHeader;
use wasmcron_model::Outcome;

pub use guard::Deadlines;
pub use log::{Log, Stream};
pub use memory::MemoryBudget;
pub use open_files::OpenFiles;
pub use secrets::environment;
pub use text::error_line;
pub use verdict::{Ending, Stop};

use crate::{Attempt, Context, Grants, Report, Sequel, Shared, Work, native};
use guard::Guard;
use waiting::Waiting;

/// What every kind of work runs in.
pub struct Scene<'a> {
    pub shared: &'a Shared,
    pub context: Context,
    pub grants: Arc<Grants>,
    pub guard: Guard,
    pub log: Log,
    /// Each name with its value.
    pub secrets: Vec<(String, String)>,
    /// Those of the granted databases, in order.
    pub urls: Vec<String>,
    pub headers: Vec<SecretHeader>,
    pub sequel: Sequel,
}

pub async fn run(shared: &Shared, attempt: Attempt) -> Report {
    let Attempt { work, context, limits, grants, lease, abort, services } = attempt;
    let mut guard = Guard::new(lease, limits.timeout, abort);
    let waiting = Waiting { deadlines: guard.deadlines(), services: services.clone() };
    let needs @ [(pool, descriptors), _] = shared.capacity.fixed_needs(&work, &grants);
    let mut shares = needs.map(|(pool, size)| (pool.share(&context.job, size), size));
    let most = if matches!(work, Work::Handler(_)) { limits.memory } else { 0 };
    let mut memory = MemoryBudget::new(most, &context.job, &shared.capacity, waiting.clone());
    let mut open_files = OpenFiles::new(shared.max_resources, pool, waiting.clone());
    // Memory comes last: an attempt that holds some must never wait for one that waits for more.
    let take_all = async {
        let mut has_waited = false;
        for (share, size) in &mut shares {
            has_waited |= waiting.grow(share, *size).await;
        }
        if descriptors > 0 || !grants.secrets.is_empty() {
            waiting.deadlines.untimed(open_files.until_one_is_spare()).await;
        }
        memory.begin().await || has_waited
    };
    match guard.watch(take_all).await {
        Err(stop) => return verdict::unstarted(stop),
        Ok(true) if services.stopping() => return verdict::unstarted(Stop::aborted(Outcome::HandedOver)),
        Ok(_) => {}
    }

    let log = Log::new(services.clone());
    let secrets::Values { secrets, urls, headers } =
        match guard.watch(secrets::read(&shared.secrets, &grants, &log)).await.flatten() {
            Ok(values) => values,
            Err(stop) => return verdict::report(Err(stop), Sequel::default(), 0, 0),
        };
    let mut scene = Scene { shared, context, grants, guard, log, secrets, urls, headers, sequel: Sequel::default() };
    // Boxed, so that an attempt of a handler does not carry room for them.
    let ending = match &work {
        Work::Handler(handler) => return instance::run(scene, handler, &limits, memory, open_files, services).await,
        Work::Command(command) => Box::pin(native::command(&mut scene, command)).await,
        Work::Webhook(webhook) => Box::pin(native::webhook(&mut scene, webhook)).await,
        Work::Sql(statements) => Box::pin(native::statements(&mut scene, statements)).await,
        Work::Elsewhere => Err(Stop::new(Outcome::Failed, "a monitor runs elsewhere, and only pings")),
    };
    scene.log.finish();
    scene.log.close();
    verdict::report(ending, scene.sequel, 0, 0)
}
