//! The span of an attempt.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use opentelemetry::trace::{SpanBuilder, SpanContext, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, SpanId, TraceFlags, TraceId};
use wasmcron_model::{Origin, Outcome, Time, TraceParent};

use crate::{CallSpan, TRACER, as_parent};

/// Further calls get no span, so that one busy attempt cannot crowd all others out of the exporter's queue.
const MAX_CALLS: i64 = 1_000;

pub struct AttemptFacts<'a> {
    pub namespace: &'a str,
    pub job: &'a str,
    pub revision: &'a str,
    pub run: &'a str,
    pub origin: Origin,
    pub slot: Time,
    pub shard: u32,
    pub number: u32,
}

/// Clones are the same span. The default records nothing.
#[derive(Clone, Debug, Default)]
pub struct AttemptSpan(Option<Arc<Open>>);

#[derive(Debug)]
struct Open {
    context: Context,
    calls: AtomicI64,
}

impl AttemptSpan {
    /// Without a parent, the attempt begins a trace of its own.
    pub fn start(facts: &AttemptFacts, parent: Option<TraceParent>) -> AttemptSpan {
        let Some(tracer) = TRACER.get() else { return AttemptSpan::default() };
        let parent = parent.map_or_else(Context::new, remote);
        let builder = SpanBuilder::from_name(facts.job.to_owned()).with_kind(SpanKind::Consumer).with_attributes([
            KeyValue::new("wasmcron.namespace", facts.namespace.to_owned()),
            KeyValue::new("wasmcron.job", facts.job.to_owned()),
            KeyValue::new("wasmcron.revision", facts.revision.to_owned()),
            KeyValue::new("wasmcron.run", facts.run.to_owned()),
            KeyValue::new("wasmcron.origin", facts.origin.as_str()),
            KeyValue::new("wasmcron.slot", facts.slot.to_string()),
            KeyValue::new("wasmcron.shard", i64::from(facts.shard)),
            KeyValue::new("wasmcron.attempt", i64::from(facts.number)),
        ]);
        let context = parent.with_span(tracer.build_with_context(builder, &parent));
        AttemptSpan(Some(Arc::new(Open { context, calls: AtomicI64::new(0) })))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// What work that the attempt sets off should name as its parent.
    pub fn as_parent(&self) -> Option<TraceParent> {
        as_parent(self.0.as_ref()?.context.span().span_context())
    }

    /// An attempt that never started has no outcome.
    pub fn end(&self, outcome: Option<Outcome>) {
        let Some(open) = &self.0 else { return };
        let (span, word) = (open.context.span(), outcome.map_or("unstarted", Outcome::as_str));
        span.set_attribute(KeyValue::new("wasmcron.outcome", word));
        span.set_attribute(KeyValue::new("wasmcron.calls", open.calls.load(Relaxed)));
        if !matches!(
            outcome,
            None | Some(Outcome::Succeeded | Outcome::HandedOver | Outcome::Replaced | Outcome::Cancelled)
        ) {
            span.set_attribute(KeyValue::new("error.type", word));
            span.set_status(Status::error(word));
        }
        span.end();
    }

    pub(crate) fn call(&self, describe: impl FnOnce() -> SpanBuilder) -> CallSpan {
        match self.0.as_ref().zip(TRACER.get()) {
            Some((open, tracer)) if open.calls.fetch_add(1, Relaxed) < MAX_CALLS => {
                CallSpan::recorded(tracer.build_with_context(describe().with_kind(SpanKind::Client), &open.context))
            }
            _ => CallSpan::unrecorded(self.as_parent()),
        }
    }
}

fn remote(TraceParent { trace, span, is_sampled }: TraceParent) -> Context {
    let (trace, span) = (TraceId::from_bytes(trace), SpanId::from_bytes(span));
    let flags = TraceFlags::default().with_sampled(is_sampled);
    Context::new().with_remote_span_context(SpanContext::new(trace, span, flags, true, Default::default()))
}
