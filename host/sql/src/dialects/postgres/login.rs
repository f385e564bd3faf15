//! From an open socket to a session.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::settings::Settings;
use super::wire::{self, Wire};
use crate::Error;

#[derive(Default)]
pub struct Server {
    pub version: u32,
    /// These two cancel a statement.
    pub process: i32,
    pub key: i32,
}

pub async fn log_in(wire: &mut Wire, settings: &Settings) -> Result<Server, Error> {
    let password = settings.password.as_bytes();
    let (mut server, mut scram) = (Server::default(), None::<ScramSha256>);
    frontend::startup_message(settings.startup.iter().map(|(name, value)| (*name, &**value)), &mut wire.outbox)?;
    loop {
        wire.send().await?;
        match (wire.receive().await?, &mut scram) {
            (Message::ErrorResponse(body), _) => return Err(wire::error(&body)),
            (Message::NoticeResponse(_), _) | (Message::AuthenticationOk, None) => {}
            (Message::AuthenticationCleartextPassword, None) => frontend::password_message(password, &mut wire.outbox)?,
            (Message::AuthenticationMd5Password(body), None) => {
                let hash = md5_hash(settings.user.as_bytes(), password, body.salt());
                frontend::password_message(hash.as_bytes(), &mut wire.outbox)?;
            }
            (Message::AuthenticationSasl(_), None) => {
                let exchange = scram.insert(ScramSha256::new(password, ChannelBinding::unsupported()));
                frontend::sasl_initial_response(SCRAM_SHA_256, exchange.message(), &mut wire.outbox)?;
            }
            (Message::AuthenticationSaslContinue(body), Some(exchange)) => {
                exchange.update(body.data())?;
                frontend::sasl_response(exchange.message(), &mut wire.outbox)?;
            }
            (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                exchange.finish(body.data())?;
                scram = None;
            }
            (Message::BackendKeyData(body), None) => {
                (server.process, server.key) = (body.process_id(), body.secret_key())
            }
            (Message::ParameterStatus(body), None) => {
                if body.name()? == "server_version" {
                    let major = body.value()?.split(|c: char| !c.is_ascii_digit()).next();
                    server.version = major.and_then(|major| major.parse().ok()).unwrap_or(0);
                }
            }
            (Message::ReadyForQuery(_), None) => return Ok(server),
            _ => return Err(Error::refused("the server wants a login other than by password or certificate")),
        }
    }
}
