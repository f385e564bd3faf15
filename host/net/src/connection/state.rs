//! What a connection holds between its owner and the socket. Nothing here does I/O.

use std::io::{self, Read, Write};

use bytes::{BufMut, Bytes, BytesMut};
use rustls::ClientConnection;

use super::Failure;
use crate::tls::Client;

#[derive(Default)]
pub struct State {
    pub tls: Option<Box<ClientConnection>>,
    requires_close_notify: bool,
    /// Plain text that the owner has not read.
    received: Bytes,
    /// Bytes that wait for the socket, encrypted if it has TLS.
    pub unsent: BytesMut,
    input: Flow,
    pub output: Flow,
    /// A task is waiting to send the rest.
    pub has_sender: bool,
    is_closed: bool,
}

/// One direction of the connection.
#[derive(Default)]
pub enum Flow {
    #[default]
    Open,
    /// The output ends once the rest is sent.
    Ending,
    Ended,
    Failed(Failure),
}

impl State {
    pub fn wants_input(&self) -> bool {
        matches!(self.input, Flow::Open) && self.received.is_empty()
    }

    fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    pub fn is_flushed(&self) -> bool {
        matches!(self.output, Flow::Failed(_)) || (self.unsent.is_empty() && !self.is_handshaking())
    }

    /// Whether the owner has closed it, and the kernel has all that was written.
    pub fn is_finished(&self) -> bool {
        self.is_closed && matches!(self.output, Flow::Ended)
    }

    pub fn take(&mut self, most: usize) -> Result<Option<Bytes>, Failure> {
        match &self.input {
            Flow::Failed(failure) if self.received.is_empty() => Err(failure.clone()),
            Flow::Ended if self.received.is_empty() => Ok(None),
            _ => Ok(Some(self.received.split_to(most.min(self.received.len())))),
        }
    }

    /// Takes what came from the socket. No bytes are its end.
    pub fn receive(&mut self, bytes: Vec<u8>) {
        let Some(tls) = self.tls.as_mut().filter(|_| !bytes.is_empty()) else {
            if bytes.is_empty() && self.requires_close_notify && !self.is_handshaking() {
                let message = "it ended without TLS's close_notify, so what was read may be cut short".to_owned();
                self.input = Flow::Failed(Failure { kind: "protocol", message });
            } else if bytes.is_empty() {
                self.end_input();
            }
            return self.received = bytes.into();
        };
        let mut text = Vec::new();
        let has_ended = decrypt(tls, &bytes, &mut text);
        self.received = text.into();
        match has_ended {
            Ok(true) => self.input = Flow::Ended,
            Ok(false) => self.encrypt(),
            Err(failure) => self.fail(failure),
        }
        self.check_handshake();
    }

    pub fn put(&mut self, bytes: &[u8]) {
        match (&self.output, &mut self.tls) {
            (Flow::Open, None) => self.unsent.extend_from_slice(bytes),
            (Flow::Open, Some(tls)) => match tls.writer().write_all(bytes) {
                Ok(()) => self.encrypt(),
                Err(error) => self.fail_output(error.into()),
            },
            _ => {}
        }
    }

    /// Moves the records that TLS has ready to the wire's queue.
    fn encrypt(&mut self) {
        if let (Flow::Open, Some(tls)) = (&self.output, &mut self.tls) {
            while tls.wants_write() && tls.write_tls(&mut (&mut self.unsent).writer()).is_ok() {}
        }
    }

    pub fn secure(&mut self, Client { mut connection, requires_close_notify }: Client) -> Result<(), String> {
        if self.tls.is_some() {
            return Err("the socket already has TLS".to_owned());
        }
        connection.set_buffer_limit(None);
        (self.tls, self.requires_close_notify) = (Some(Box::new(connection)), requires_close_notify);
        // The owner would take these bytes for part of the secured stream.
        if !std::mem::take(&mut self.received).is_empty() {
            let message = "the server sent plain text where TLS was to begin".to_owned();
            self.fail(Failure { kind: "protocol", message });
        }
        self.encrypt();
        self.check_handshake();
        Ok(())
    }

    pub fn is_secure(&self) -> Result<bool, Failure> {
        match &self.output {
            _ if self.tls.is_none() => Err(io::Error::other("TLS was not started on the socket").into()),
            Flow::Failed(failure) if self.is_handshaking() => Err(failure.clone()),
            _ => Ok(!self.is_handshaking()),
        }
    }

    /// A handshake needs both directions.
    fn check_handshake(&mut self) {
        if self.is_handshaking() && !matches!((&self.input, &self.output), (Flow::Open, Flow::Open)) {
            self.fail(io::Error::other("the connection was closed during the TLS handshake").into());
        }
    }

    pub fn end_input(&mut self) {
        self.received.clear();
        if let Flow::Open = self.input {
            self.input = Flow::Ended;
        }
        self.check_handshake();
    }

    pub fn end_output(&mut self) {
        if let Flow::Open = self.output {
            self.tls.iter_mut().for_each(|tls| tls.send_close_notify());
            self.encrypt();
            self.output = Flow::Ending;
        }
        self.check_handshake();
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.end_output();
        self.end_input();
    }

    /// The first failure in each direction is the one that the owner sees.
    pub fn fail(&mut self, failure: Failure) {
        if let Flow::Open = self.input {
            self.input = Flow::Failed(failure.clone());
        }
        self.unsent.clear();
        if !matches!(self.output, Flow::Failed(_)) {
            self.output = Flow::Failed(failure);
        }
    }

    /// What the server has sent can still be read, and may say why it stopped listening.
    pub fn fail_output(&mut self, failure: Failure) {
        if self.is_handshaking() {
            return self.fail(failure);
        }
        self.unsent.clear();
        self.output = Flow::Failed(failure);
    }
}

/// Returns whether the server has ended its side.
fn decrypt(tls: &mut ClientConnection, mut bytes: &[u8], text: &mut Vec<u8>) -> Result<bool, Failure> {
    while !bytes.is_empty() {
        tls.read_tls(&mut bytes)?;
        let processed = tls.process_new_packets();
        // This ends in an error unless the server has ended its side.
        let has_ended = tls.reader().read_to_end(text).is_ok();
        if processed.map(|_| has_ended)? {
            return Ok(true);
        }
    }
    Ok(false)
}
