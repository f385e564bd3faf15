//! Where a host's log goes, and what it looks like.

use std::fmt;
use std::io::{self, IsTerminal};
use std::time::{SystemTime, UNIX_EPOCH};

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;
use wasmcron_model::Time;

/// A reader of standard error that stalls costs log lines beyond these, never a slot.
const MAX_WAITING_LINES: usize = 32_768;

/// Logs to standard error until the guard is dropped.
pub fn start(level: LevelFilter, json: bool) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).finish(io::stderr());
    // The libraries' own reports repeat ours, once for each failed request.
    let ours = Targets::new().with_target("wasmcron", level).with_target("handler", level);
    let layer = tracing_subscriber::fmt::layer().with_writer(writer).with_timer(timestamp as fn(&mut Writer) -> _);
    let layer = if json {
        layer.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
    } else {
        let color = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        layer.with_target(false).with_ansi(color).boxed()
    };
    tracing_subscriber::registry().with(layer.with_filter(ours)).init();
    guard
}

/// For a command that is no host, but loads handlers as one does: bare lines on standard error.
pub fn start_plain() {
    let loading =
        Targets::new().with_target("wasmcron_catalog", LevelFilter::INFO).with_target("wasmcron", LevelFilter::WARN);
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false).without_time();
    let layer = layer.with_level(false).with_target(false).with_ansi(false);
    let _ = tracing_subscriber::registry().with(layer.with_filter(loading)).try_init();
}

fn timestamp(writer: &mut Writer) -> fmt::Result {
    let now = Time::EPOCH + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    write!(writer, "{now:.3}")
}
