//! Tells people what went wrong. The protocol decides when, and stores each alert with its cause.
//!
//! | module | job |
//! |---|---|
//! | `sender` | claims a stored alert, sends it, and records how that went |
//! | `message` | what an alert says |
//! | `mail`, `webhook` | the two ways to say it |
//! | `body` | what each chat takes from a webhook |
//! | `heartbeat` | pings an outside monitor, since a dead fleet cannot alert |

mod body;
pub mod heartbeat;
mod mail;
mod message;
mod sender;
mod webhook;

use std::time::Duration;

pub use mail::Mailer;
pub use sender::{AlertSender, Channels};

/// Why a try failed. The text holds no secret.
struct Undelivered {
    why: String,
    retry_after: Duration,
}

impl From<String> for Undelivered {
    fn from(why: String) -> Undelivered {
        Undelivered { why, retry_after: Duration::ZERO }
    }
}
