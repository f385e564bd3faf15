//! What a failure of the server or the connection means, and what to do about it.

use lapin::{Error, ErrorKind};

use crate::StoreError::{self, Refused, Unavailable};
use crate::replicated_log::address::explain_connection;
use crate::replicated_log::wire::closed;

const ACCESS_REFUSED: u16 = 403;
const NOT_FOUND: u16 = 404;
const PRECONDITION_FAILED: u16 = 406;
const NOT_ALLOWED: u16 = 530;

const GRANT: &str = "grant the user the permissions that docs/stores.md lists";

/// The server gives the same code for a queue whose node is down.
pub fn is_not_found(error: &Error) -> bool {
    let ErrorKind::ProtocolError(reply) = error.kind() else { return false };
    reply.get_id() == NOT_FOUND && reply.get_message().as_str().contains("no queue")
}

pub fn explain(error: Error) -> StoreError {
    let reply = match error.kind() {
        ErrorKind::ProtocolError(reply) => reply,
        ErrorKind::IOError(error) => return explain_connection(&error.to_string()),
        ErrorKind::ParsingError(_) | ErrorKind::InvalidProtocolVersion(_) => {
            return Refused("the reply is not that of RabbitMQ; check the port, and whether it expects TLS".into());
        }
        ErrorKind::AuthProviderError(why) => return Refused(format!("cannot log in ({why}); enable PLAIN logins")),
        _ => return closed(),
    };
    let said = reply.get_message().as_str();
    let says = |words: &str| said.contains(words);
    match reply.get_id() {
        ACCESS_REFUSED if says("Login was refused") => Refused(
            "the server refuses the user name or password; put the right ones in the URL, as USER:PASSWORD@HOST".into(),
        ),
        NOT_ALLOWED if says("not found") => {
            Refused("the server has no such virtual host; create it, or correct the URL's path".into())
        }
        ACCESS_REFUSED | NOT_ALLOWED if says("refused for user") => {
            Refused(format!("a permission is missing ({said}); {GRANT}"))
        }
        PRECONDITION_FAILED if says("x-stream-offset") => {
            Refused("the queue with its name is not a stream; delete that queue".into())
        }
        PRECONDITION_FAILED if says("x-queue-type") || says("feature flag") => {
            Refused(format!("the server cannot declare the stream ({said}); use 3.10 or later, with stream_queue on"))
        }
        // This error passes while a stream is being created or recovered, but not on a node that was added later.
        PRECONDITION_FAILED if says("replica on the local node") => Unavailable(
            "this node has no running replica of the stream; if that lasts, add one with rabbitmq-streams".into(),
        ),
        NOT_FOUND if says("down or inaccessible") => Unavailable(format!(
            "the server has not started the stream ({said}); if that lasts with every node up, see docs/stores.md"
        )),
        ACCESS_REFUSED | NOT_ALLOWED | PRECONDITION_FAILED => {
            Refused(format!("the server replied {said}; see its log"))
        }
        _ => Unavailable(format!("the server cannot serve now ({said}); see its log")),
    }
}
