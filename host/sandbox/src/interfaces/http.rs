//! Outgoing `wasi:http`. wasmtime implements its resources; this decides whether and how a request is sent.

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;

use http_body_util::BodyExt;
use wasmcron_attempt::{AttemptSpan, Deadlines, Grants, Level, Log};
use wasmcron_http::{Client, Error, Origin, Request, RequestSpan, Response, SecretHeader, Session, Terms, Timeouts};
use wasmcron_model::Size;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::LinkOptions;
use wasmtime_wasi_http::p2::bindings::http::{outgoing_handler, types};
use wasmtime_wasi_http::{
    Error as Code, RequestOptions, WasiBody, WasiHttp, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::Guest;
use crate::bounds::BODY_WRITE_BYTES;

/// The method of a request that only connects. With it, a client can tell a failure to connect from any later one.
const PRECONNECT: &str = "PRECONNECT";

/// One attempt's way out. Once it is closed or dropped, none of the attempt's requests sends another byte.
pub struct Http {
    context: WasiHttpCtx,
    hooks: Hooks,
    /// The bytes of unread responses that count toward the attempt's memory so far.
    charged: usize,
}

struct Hooks(Arc<Sender>);

struct Sender {
    client: Client,
    grants: Arc<Grants>,
    log: Log,
    deadlines: Deadlines,
    /// The session is closed when the attempt ends.
    session: Session,
    headers: Vec<SecretHeader>,
    span: AttemptSpan,
}

impl Http {
    pub fn new(
        client: &Client,
        grants: &Arc<Grants>,
        headers: Vec<SecretHeader>,
        log: &Log,
        deadlines: Deadlines,
        session: Session,
        span: AttemptSpan,
    ) -> Http {
        let (client, grants, log) = (client.clone(), grants.clone(), log.clone());
        let sender = Sender { client, grants, log, deadlines, session, headers, span };
        Http { context: WasiHttpCtx::new(), hooks: Hooks(Arc::new(sender)), charged: 0 }
    }

    pub fn close(&self) {
        self.hooks.0.session.close();
    }
}

impl Guest {
    /// Counts the most that unread responses have taken toward the attempt's memory. They arrive in the background,
    /// which cannot reach the budget, so this follows each host call.
    pub async fn charge_for_responses(&mut self) -> wasmtime::Result<()> {
        let peak = self.http.hooks.0.session.peak_unread();
        let growth = peak - mem::replace(&mut self.http.charged, peak);
        if growth > 0
            && let Err(stop) = self.memory.budget.grow(growth).await
        {
            let held = Size::of(peak.next_multiple_of(1 << 10));
            self.log
                .message(Level::Error, &format!("unread responses hold {held}, which counts toward `limits.memory`"));
            return Err(stop.into());
        }
        Ok(())
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.close();
    }
}

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, WasiHttp>(linker, &LinkOptions::default().into(), Guest::http)?;
    linker.instance("wasi:http/outgoing-handler@0.2.0")?.func_wrap("handle", handle)
}

/// wasmtime's own takes the request's options and never frees them, so an attempt could send only so many requests.
fn handle(
    mut store: StoreContextMut<'_, Guest>,
    (request, options): (Resource<types::OutgoingRequest>, Option<Resource<types::RequestOptions>>),
) -> wasmtime::Result<(Result<Resource<types::FutureIncomingResponse>, types::ErrorCode>,)> {
    let guest = store.data_mut();
    let lent = options.as_ref().map(|options| Resource::new_borrow(options.rep()));
    let sent = outgoing_handler::Host::handle(&mut guest.http(), request, lent);
    options.map(|options| guest.resources.delete(options)).transpose()?;
    Ok((match sent {
        Ok(response) => Ok(response),
        Err(error) => Err(error.downcast()?),
    },))
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http.context, hooks: &mut self.http.hooks, table: &mut self.resources }
    }
}

type Task<T> = Box<dyn Future<Output = Result<T, Code>> + Send>;

impl WasiHttpHooks for Hooks {
    /// wasmtime runs the task, and aborts it when the handler or its instance lets go of the response.
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(Response<WasiBody>, Task<()>)> {
        let response = self.0.clone().send(request, options.unwrap_or_default());
        Box::new(async { Ok((response.await?, Box::new(async { Ok(()) }) as Task<()>)) })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_WRITE_BYTES
    }
}

impl Sender {
    async fn send(
        self: Arc<Self>,
        request: Request<WasiBody>,
        asked: RequestOptions,
    ) -> Result<Response<WasiBody>, Code> {
        let what = match Origin::of(request.uri()) {
            Ok(origin) => format!("{} {origin}", request.method()),
            Err(_) => format!("a {} request", request.method()),
        };
        let sender = self.clone();
        let gate = Arc::new(move || sender.is_open());
        let usual = Timeouts::default();
        let timeouts = Timeouts {
            connect: asked.connect_timeout.unwrap_or(usual.connect),
            first_byte: asked.first_byte_timeout.unwrap_or(usual.first_byte),
            between_bytes: asked.between_bytes_timeout.unwrap_or(usual.between_bytes),
        };
        let (allow, session) = (&self.grants.http, Some(&self.session));
        let terms = Terms { allow, timeouts, gate, session, secret_headers: &self.headers };
        if request.method() == PRECONNECT {
            let uri = request.into_parts().0.uri;
            let connected = self.client.preconnect(&uri, terms).await;
            return connected.map(|()| Response::default()).map_err(|error| self.fail(&what, error));
        }
        let (mut head, body) = request.into_parts();
        let grant = || allow.pattern_for(&Origin::of(&head.uri).ok()?).cloned();
        let span = RequestSpan::start(&self.span, &head.method, &mut head.headers, grant);
        let answer = self.client.send(Request::from_parts(head, body), terms).await;
        span.end(answer.as_ref().map(Response::status));
        match answer {
            Ok(response) => Ok(response.map(|body| body.map_err(move |error| self.fail(&what, error)).boxed_unsync())),
            Err(error) => Err(self.fail(&what, error)),
        }
    }

    fn is_open(&self) -> bool {
        !self.session.is_closed() && self.deadlines.hold()
    }

    /// An error code has no room for the cause or the fix, so those go to the log.
    fn fail(&self, what: &str, error: Error) -> Code {
        let mut why = error.to_string();
        if let Error::Denied(needed) | Error::Restricted(needed) = &error {
            why +=
                &format!("; put this under [allow] in the job file: http = {}", self.grants.http.spelled_with(needed));
        }
        self.warn(what, &why);
        code(error)
    }

    fn warn(&self, what: &str, why: &str) {
        if self.is_open() {
            self.log.message(Level::Warn, &format!("{what} failed: {why}"));
        }
    }
}

fn code(error: Error) -> Code {
    match error {
        Error::BadRequest(why) => Code::InternalError(Some(why)),
        Error::Denied(_) => Code::HttpRequestDenied,
        Error::Restricted(_) => Code::DestinationIpProhibited,
        Error::Lookup(_) => Code::DnsError { rcode: None, info_code: None },
        Error::Connect(error) if error.kind() == ErrorKind::ConnectionRefused => Code::ConnectionRefused,
        Error::Connect(_) => Code::DestinationUnavailable,
        Error::ConnectTimeout(_) | Error::TlsTimeout(_) => Code::ConnectionTimeout,
        Error::UnknownAuthority | Error::Certificate(_) => Code::TlsCertificateError,
        Error::Tls(_) => Code::TlsProtocolError,
        Error::Proxy(_, cause) => code(*cause),
        Error::TunnelRefused(_) => Code::DestinationUnavailable,
        Error::Full { .. } => Code::ConnectionLimitReached,
        Error::TooMuchUnread => Code::HttpResponseBodySize(None),
        Error::ResponseTimeout(_) => Code::HttpResponseTimeout,
        Error::BodyTimeout(_) => Code::ConnectionReadTimeout,
        Error::Protocol(_) => Code::HttpProtocolError,
        Error::Broken(_) => Code::ConnectionTerminated,
    }
}
