//! Spans, as OpenTelemetry's own decoder reads them.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use prost::Message;
use serde_json::json;
use wasmcron_test_kit::limit;

use super::{case, serve};
use crate::harness::clients::curl;
use crate::harness::web::{Reply, Web};
use crate::harness::{Guest, wait_until};

const TRACE: &str = "0123456789abcdef0123456789abcdef";
const CALLER: &str = "00000000000000a1";
const INSERTER: &str = "00000000000000b2";

/// What a collector has got. Each span has its resource's attributes too.
struct Spans(Vec<Span>);

impl Spans {
    fn at(collector: &Web) -> Spans {
        let mut spans = Vec::new();
        for request in collector.requests() {
            assert_eq!((request.path.as_str(), request.header("x-key")), ("/v1/traces", Some("a b")));
            assert!(!request.body.to_lowercase().contains("hunter2"), "{}", request.body);
            for batch in ExportTraceServiceRequest::decode(&*request.bytes).unwrap().resource_spans {
                let resource = batch.resource.unwrap().attributes;
                for mut span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                    span.attributes.extend(resource.clone());
                    spans.push(span);
                }
            }
        }
        spans.sort_by_key(|span| span.start_time_unix_nano);
        Spans(spans)
    }

    fn below(&self, parent: &str) -> Vec<&Span> {
        let is_child =
            |span: &&Span| hex::encode(&span.trace_id) == TRACE && hex::encode(&span.parent_span_id) == parent;
        self.0.iter().filter(is_child).collect()
    }
}

fn id(span: &Span) -> String {
    hex::encode(&span.span_id)
}

/// For each span its name, these attributes, and whether it failed.
fn told(spans: &[&Span], keys: &[&str]) -> Vec<String> {
    let text = |attribute: &KeyValue| match attribute.value.clone().unwrap().value.unwrap() {
        Value::StringValue(text) => text,
        Value::IntValue(number) => number.to_string(),
        other => panic!("{other:?}"),
    };
    let tell = |span: &&Span| {
        let values = keys.iter().filter_map(|key| span.attributes.iter().find(|it| it.key == *key)).map(text);
        let failed = (span.status.as_ref().unwrap().code() == StatusCode::Error).then(|| "!".to_owned());
        Vec::from_iter([span.name.clone()].into_iter().chain(values).chain(failed)).join(" ")
    };
    spans.iter().map(tell).collect()
}

#[test]
fn a_trace_goes_from_the_enqueue_through_each_attempt_to_its_calls() {
    case(|fleet| {
        let (collector, shop) = (Web::start(|_| Reply::new(200, "")), Web::start(|_| Reply::new(404, "hunter2")));
        let (origin, most) = (shop.origin(), limit("calls that an attempt's trace shows"));
        let steps = "enqueue:hook enqueue:fetch,input={input} enqueue:sql,input=hunter2 1@fail:hunter2";
        let settings = "retries = 1\nbackoff = '10ms'\nallow.jobs = ['hook', 'fetch', 'sql']";
        fleet.jobs.probe("first", steps, settings);
        fleet.jobs.probe("last", "result:done", "shards = 2");
        fleet.jobs.put("hook.toml", "retries = 0\nwebhook.url = 'secret:hook'");
        fleet.jobs.put("fetch.toml", format!("allow.http = ['{origin}']"));
        fleet.jobs.put("fetch.wasm", Guest::Fetch.bytes());
        let statements = format!(
            "INSERT INTO wasmcron_outbox (job, input, traceparent) VALUES ('last', :input, '00-{TRACE}-{INSERTER}-01');{}",
            "SELECT 'hunter2';".repeat(most)
        );
        fleet
            .jobs
            .put("sql.toml", format!("allow.sql.shop = 'db'\nsql.database = 'shop'\nsql.statement = {statements:?}"));
        let database = format!("sqlite://{}", fleet.jobs.path().with_file_name("hunter2.db").display());
        fleet.set_env("WASMCRON_SECRET_DB", &database);
        fleet.set_env("WASMCRON_SECRET_HOOK", format!("{origin}/hunter2"));
        let enqueue = |base: &str, job: &str, body: serde_json::Value| {
            let header = format!("traceparent: 00-{TRACE}-{CALLER}-01");
            curl(&format!("{base}/api/v1/jobs/{job}/trigger"), &["-H", &header, "-d", &body.to_string()]).json()
        };

        let untraced = serve(fleet, "untraced", &[]);
        fleet.cli.wait_for_job("last", |_| true);
        fleet.cli.text(&["pause", "--all"]);
        enqueue(&untraced, "last", json!({}));
        fleet.stop("untraced");

        fleet.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.origin());
        fleet.set_env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b");
        let input = format!("GET {origin}/hunter2?hunter2\nHUNTER2 http://127.0.0.1:0\nvariable TRACEPARENT");
        let base = serve(fleet, "a", &[]);
        enqueue(&base, "first", json!({"in": "100ms", "input": input, "key": "hunter2", "group": "hunter2"}));
        fleet.stop("a");

        let base = serve(fleet, "b", &["--outbox", &database]);
        wait_until("the outbox", || curl(&format!("{base}/metrics"), &[]).body.contains("outbox_up 1"));
        fleet.cli.text(&["resume", "--all"]);
        let [_, _, fetched] = ["first", "hook", "fetch"].map(|job| fleet.cli.wait_for_end(job));
        fleet.cli.wait_for_ends("last", 4);
        fleet.cli.wait_for_end("sql");
        fleet.stop("b");

        let spans = Spans::at(&collector);
        let attempts = spans.below(CALLER);
        let keys = ["service.name", "service.instance.id", "wasmcron.attempt", "wasmcron.outcome"];
        assert_eq!(told(&attempts, &keys), ["first wasmcron b 1 failed !", "first wasmcron b 2 succeeded"]);
        let mut children = spans.below(&id(attempts[0]));
        children.sort_by_key(|span| &span.name);
        assert_eq!(told(&children, &["wasmcron.calls"]), ["fetch 2", "hook 1 !", &format!("sql {}", most + 3)]);
        let [fetch, hook, sql] = [0, 1, 2].map(|at| spans.below(&id(children[at])));

        let keys = ["server.address", "error.type"];
        assert_eq!(told(&fetch, &keys), ["GET 127.0.0.1 404 !", "HTTP bad-request !"]);
        assert_eq!(told(&hook, &keys), ["POST 404 !"]);
        assert_eq!(shop.requests().len(), 2);
        for request in shop.requests() {
            let span = if request.method == "GET" { fetch[0] } else { hook[0] };
            assert_eq!(request.header("traceparent").unwrap(), format!("00-{TRACE}-{}-01", id(span)));
        }
        assert!(fetched.result.unwrap().ends_with(&format!("\n00-{TRACE}-{}-01", id(children[0]))));

        assert_eq!(sql.len(), most);
        assert_eq!(
            told(&sql[..3], &["db.system.name"]),
            ["BEGIN shop sqlite", "INSERT shop sqlite", "SELECT shop sqlite"]
        );
        assert_eq!(told(&spans.below(INSERTER), &[]), ["last", "last"]);
        let roots = Vec::from_iter(spans.0.iter().filter(|span| span.parent_span_id.is_empty()));
        assert_eq!(told(&roots, &[]), ["last", "last"]);
    });
}
