//! An HTTP/1.1 connection, and one exchange on it.

use std::time::Duration;

use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::connect::Stream;
use crate::socket::WriteTimeout;
use crate::upload::{Payload, Progress, Upload};
use crate::{Error, Origin, Timeouts};

/// The buffer of each direction of a connection. It also bounds a response's head.
const BUFFER_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 256;
/// How long a used connection may take to send the last of its previous request.
const WIND_UP: Duration = Duration::from_secs(1);

/// Dropping it closes it.
pub struct Connection {
    pub origin: Origin,
    sender: SendRequest<Upload>,
    write_timeout: WriteTimeout,
    /// A set aborts its tasks when it is dropped. The task's errors reach the response, or its body.
    _task: JoinSet<()>,
}

pub struct Failed {
    pub error: Error,
    /// The request, if none of it was sent.
    pub unsent: Option<Box<Request<Payload>>>,
}

impl Connection {
    pub async fn new(origin: &Origin, stream: Box<dyn Stream>, write_timeout: WriteTimeout) -> Result<Self, Error> {
        let mut builder = http1::Builder::new();
        let handshake = builder.max_buf_size(BUFFER_BYTES).max_headers(MAX_HEADERS).handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await?;
        let mut task = JoinSet::new();
        task.spawn(async { _ = connection.await });
        Ok(Connection { origin: origin.clone(), sender, write_timeout, _task: task })
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Whether it can take another request.
    pub async fn is_ready(&mut self) -> bool {
        matches!(timeout(WIND_UP, self.sender.ready()).await, Ok(Ok(())))
    }

    pub async fn exchange(
        &mut self,
        request: Request<Payload>,
        timeouts: Timeouts,
    ) -> Result<(Response<Incoming>, Progress), Failed> {
        self.write_timeout.set(timeouts.between_bytes);
        let (head, body) = request.into_parts();
        let (body, mut progress) = Upload::new(body);
        let answered = tokio::select! {
            biased;
            answered = self.sender.try_send_request(Request::from_parts(head, body)) => answered,
            () = progress.silence(timeouts.first_byte) => {
                return Err(Failed { error: Error::ResponseTimeout(timeouts.first_byte), unsent: None });
            }
        };
        answered.map(|response| (response, progress)).map_err(|mut failed| {
            let unsent = failed.take_message().map(|request| Box::new(request.map(Upload::into_payload)));
            Failed { error: failed.into_error().into(), unsent }
        })
    }
}
