//! Sends a host's spans to a collector, if OpenTelemetry's variables say so.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tokio::runtime::{Builder, Runtime};
use tracing::{info, warn};
use wasmcron_http::header::RETRY_AFTER;
use wasmcron_http::{Client, Proxies, Timeouts, WebhookRequest, WebhookResponse};
use wasmcron_model::duration;
use wasmcron_net::tls::Trust;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a host that has stopped waits for the collector to take its last spans.
const LAST_EXPORT: Duration = Duration::from_secs(3);

/// Dropping it sends the spans that are left.
pub struct Exporting(SdkTracerProvider);

impl Drop for Exporting {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(LAST_EXPORT);
    }
}

/// Platforms set these variables for all their programs, so one that does not fit costs the traces and not the host.
pub fn start(host: &str, http: &Client) -> Option<Exporting> {
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
        None => setting("ENDPOINT").is_some(),
    };
    if is_disabled || !is_wanted {
        return None;
    }
    let exporter = exporter(http).inspect_err(|why| warn!("traces are off: {why}")).ok()?;
    let provider = SdkTracerProvider::builder().with_resource(resource(host)).with_batch_exporter(exporter).build();
    let scope = InstrumentationScope::builder("wasmcron").with_version(VERSION).build();
    wasmcron_trace::enable(BoxedTracer::new(Box::new(provider.tracer_with_scope(scope))));
    info!("sending traces");
    Some(Exporting(provider))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// One of the exporter's settings, with the name of the variable that gives it.
fn setting(name: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

fn exporter(http: &Client) -> Result<SpanExporter, String> {
    if let Some((name, _)) = setting("PROTOCOL").filter(|(_, value)| !value.eq_ignore_ascii_case("http/protobuf")) {
        return Err(format!("set {name} to http/protobuf, and name the collector's HTTP port, which is usually 4318"));
    }
    if let Some((name, _)) = setting("CLIENT_CERTIFICATE") {
        return Err(format!("{name} is not supported; send through a collector that is near the host"));
    }
    if let Some((name, url)) = setting("ENDPOINT") {
        WebhookRequest::parse_url(&url).map_err(|why| format!("{name}: {why}; write it as http://collector:4318"))?;
    }
    let http = match setting("CERTIFICATE") {
        Some((name, file)) => Client::new(
            Trust::with_ca_file(Path::new(&file)).map_err(|why| format!("{name}: {why}"))?,
            Proxies::from_variables(variable)?,
        ),
        None => http.clone(),
    };
    let millis = setting("TIMEOUT").and_then(|(_, millis)| millis.parse().ok()).filter(|millis| *millis > 0);
    let collector = Collector {
        http,
        timeout: millis.map_or(DEFAULT_TIMEOUT, Duration::from_millis),
        runtime: Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?,
        failure: Mutex::default(),
    };
    SpanExporter::builder().with_http().with_http_client(collector).build().map_err(|error| error.to_string())
}

/// Of two attributes with one name, the later counts.
fn resource(host: &str) -> Resource {
    Resource::builder_empty()
        .with_service_name("wasmcron")
        .with_attribute(KeyValue::new("service.version", VERSION))
        .with_attribute(KeyValue::new("service.instance.id", host.to_owned()))
        .with_detectors(&[Box::new(TelemetryResourceDetector), Box::new(EnvResourceDetector::new())])
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

/// The exporter's way to the collector, with the host's own proxy and authorities.
#[derive(Debug)]
struct Collector {
    http: Client,
    timeout: Duration,
    /// The exporter has a thread of its own, which may block, and no runtime.
    runtime: Runtime,
    /// Why the last request failed. Only a change is logged.
    failure: Mutex<Option<String>>,
}

impl Collector {
    fn post(&self, request: Request<Bytes>) -> Result<WebhookResponse, String> {
        let (head, body) = request.into_parts();
        let request = WebhookRequest { method: head.method, url: head.uri, headers: head.headers, body };
        let call =
            async { tokio::time::timeout(self.timeout, self.http.call(request, Timeouts::default(), None)).await };
        let answer = self.runtime.block_on(call);
        answer.map_err(|_| format!("no answer within {}", duration::format(self.timeout)))?.map_err(|it| it.to_string())
    }

    fn note(&self, failure: Option<String>) {
        let mut last = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        match &failure {
            _ if *last == failure => {}
            Some(error) => warn!(error, "the collector does not take traces; spans are lost until it does"),
            None => info!("the collector takes traces again"),
        }
        *last = failure;
    }
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let answer = self.post(request).inspect_err(|why| self.note(Some(why.clone())))?;
        self.note((!answer.status.is_success()).then(|| format!("the answer was {}", answer.status)));
        let mut response = Response::builder().status(answer.status);
        if let Some(wait) = answer.retry_after {
            response = response.header(RETRY_AFTER, wait.as_secs());
        }
        Ok(response.body(answer.excerpt.into())?)
    }
}
