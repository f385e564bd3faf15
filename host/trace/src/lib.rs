//! The spans of attempts and of their calls, in OpenTelemetry's terms.
//!
//! Until [`enable`] is called, every span is empty and allocates nothing. A span holds only numbers, fixed words and names
//! from job files, so that no secret and no input can get into one.
//!
//! | module | job |
//! |---|---|
//! | `attempt` | the span of an attempt |
//! | `call` | the span of an HTTP request or of a SQL statement |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod attempt;
mod call;

use std::sync::OnceLock;

use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::SpanContext;
use wasmcron_model::TraceParent;

pub use attempt::{AttemptFacts, AttemptSpan};
pub use call::CallSpan;

static TRACER: OnceLock<BoxedTracer> = OnceLock::new();

/// Turns traces on for the rest of the process's life.
pub fn enable(tracer: BoxedTracer) {
    TRACER.get_or_init(|| tracer);
}

/// The trace that a caller's `traceparent` asks to continue, if traces are on. One that is not valid counts as none.
pub fn continued(traceparent: Option<&str>) -> Option<TraceParent> {
    TRACER.get().and(traceparent).and_then(TraceParent::parse)
}

fn as_parent(span: &SpanContext) -> Option<TraceParent> {
    span.is_valid().then(|| TraceParent {
        trace: span.trace_id().to_bytes(),
        span: span.span_id().to_bytes(),
        is_sampled: span.is_sampled(),
    })
}
