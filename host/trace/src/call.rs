//! The span of an HTTP request or of a SQL statement.

use opentelemetry::global::BoxedSpan;
use opentelemetry::trace::{Span, SpanBuilder, Status};
use opentelemetry::{KeyValue, Value};
use wasmcron_model::TraceParent;

use crate::{AttemptSpan, as_parent};

// A handler could make any other word out of its input.
const METHODS: &str = "GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY";
const OPERATIONS: &str = "SELECT INSERT UPDATE DELETE REPLACE MERGE WITH VALUES TABLE CALL DO SET CREATE ALTER DROP \
                          TRUNCATE REFRESH VACUUM ANALYZE LOCK BEGIN COMMIT ROLLBACK SAVEPOINT RELEASE";

/// A span that is dropped before it is ended counts as abandoned.
#[derive(Default)]
pub struct CallSpan {
    span: Option<BoxedSpan>,
    as_parent: Option<TraceParent>,
}

impl AttemptSpan {
    /// `server` gives the host and the port as the job file has them, if it has them.
    pub fn http(&self, method: &str, server: impl FnOnce() -> Option<(String, u16)>) -> CallSpan {
        self.call(|| {
            let method = METHODS.split(' ').find(|known| *known == method);
            let mut attributes = vec![KeyValue::new("http.request.method", method.unwrap_or("_OTHER"))];
            if let Some((host, port)) = server() {
                attributes
                    .extend([KeyValue::new("server.address", host), KeyValue::new("server.port", i64::from(port))]);
            }
            SpanBuilder::from_name(method.unwrap_or("HTTP")).with_attributes(attributes)
        })
    }

    /// `verb` is the statement's first word, and `database` the name that the job file gives it.
    pub fn sql(&self, verb: &str, system: &'static str, database: &str) -> CallSpan {
        self.call(|| {
            let operation = OPERATIONS.split(' ').find(|known| *known == verb).unwrap_or("SQL");
            SpanBuilder::from_name(format!("{operation} {database}")).with_attributes([
                KeyValue::new("db.system.name", system),
                KeyValue::new("db.operation.name", operation),
                KeyValue::new("wasmcron.database", database.to_owned()),
            ])
        })
    }
}

impl CallSpan {
    pub(crate) fn recorded(span: BoxedSpan) -> CallSpan {
        CallSpan { as_parent: as_parent(span.span_context()), span: Some(span) }
    }

    pub(crate) fn unrecorded(as_parent: Option<TraceParent>) -> CallSpan {
        CallSpan { span: None, as_parent }
    }

    /// What the server's span should name as its parent.
    pub fn as_parent(&self) -> Option<TraceParent> {
        self.as_parent
    }

    /// The error is a fixed word, since a message may quote anything.
    pub fn end(mut self, error: Option<&'static str>) {
        self.close(error.map(Value::from));
    }

    pub fn end_with_status(mut self, status: u16) {
        let Some(span) = &mut self.span else { return };
        span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status)));
        self.close((status >= 400).then(|| status.to_string().into()));
    }

    fn close(&mut self, error: Option<Value>) {
        let Some(mut span) = self.span.take() else { return };
        if let Some(error) = error {
            span.set_status(Status::error(error.to_string()));
            span.set_attribute(KeyValue::new("error.type", error));
        }
        span.end();
    }
}

impl Drop for CallSpan {
    fn drop(&mut self) {
        self.close(Some("abandoned".into()));
    }
}
