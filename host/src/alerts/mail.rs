//! An alert as mail.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;
use url::Url;

use super::message::Message;

/// `smtp://[USER:PASSWORD@]HOST[:PORT][?tls=off]`, or `smtps://`.
#[derive(Clone)]
pub struct SmtpUrl {
    host: String,
    port: u16,
    login: Option<(String, String)>,
    security: Security,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Security {
    Tls,
    StartTls,
    /// Only on this machine, where nobody can strip the server's offer.
    StartTlsIfOffered,
    Off,
}

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl FromStr for SmtpUrl {
    type Err = String;

    /// The error repeats no part of the text, as any part of a mistyped URL may be the password.
    fn from_str(text: &str) -> Result<SmtpUrl, String> {
        let malformed =
            || "write it as smtp://USER:PASSWORD@HOST:PORT or smtps://…, and percent-encode / ? # in the password";
        let url = Url::parse(text.trim()).ok().filter(|url| url.path().len() <= 1 && url.fragment().is_none());
        let url = url.ok_or_else(malformed)?;
        let host = url.host_str().ok_or_else(malformed)?.trim_matches(['[', ']']).to_ascii_lowercase();
        let is_local = wasmcron_connect::tls::is_this_machine(&host);
        let (security, port) = match (url.scheme(), url.query()) {
            ("smtps", None) => (Security::Tls, 465),
            ("smtp", None) if is_local => (Security::StartTlsIfOffered, 25),
            ("smtp", None | Some("tls=required")) => (Security::StartTls, 587),
            ("smtp", Some("tls=off")) => (Security::Off, 25),
            ("smtp" | "smtps", _) => {
                return Err("the only options, for smtp://, are tls=required and tls=off".to_owned());
            }
            _ => return Err(malformed().to_owned()),
        };
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty())
            .then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default())));
        Ok(SmtpUrl { host, port: url.port().unwrap_or(port), login, security })
    }
}

impl Mailer {
    /// `authorities` is PEM. Without `from`, mail comes from the login if that is an address.
    pub fn new(
        url: SmtpUrl,
        from: Option<Mailbox>,
        machine: &str,
        authorities: Option<&[u8]>,
    ) -> Result<Mailer, String> {
        let SmtpUrl { host, port, login, security } = url;
        let named = |address: &str| format!("wasmcron <{address}>").parse().ok();
        let from = from.or_else(|| named(&login.as_ref()?.0)).or_else(|| named(&format!("wasmcron@{machine}")));
        let from = from.ok_or("name the sender with --mail-from")?;

        let mut tls = TlsParameters::builder(host.clone());
        if let Some(pem) = authorities {
            tls = tls.add_root_certificate(Certificate::from_pem(pem).map_err(|error| error.to_string())?);
        }
        let tls = tls.build().map_err(|error| error.to_string())?;
        let mut builder =
            AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host).port(port).tls(match security {
                Security::Tls => Tls::Wrapper(tls),
                Security::StartTls => Tls::Required(tls),
                Security::StartTlsIfOffered => Tls::Opportunistic(tls),
                Security::Off => Tls::None,
            });
        // Many servers refuse a client that greets them with a loopback address.
        builder = builder
            .hello_name(ClientId::Domain(machine.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-")));
        if let Some((user, password)) = login {
            builder = builder.credentials(Credentials::new(user, password));
        }
        Ok(Mailer { transport: builder.build(), from })
    }

    pub(super) async fn send(&self, address: &str, message: &Message) -> Result<(), String> {
        let link = message.link.as_ref().map(|link| format!("{link}\n")).unwrap_or_default();
        let mail = lettre::Message::builder()
            .from(self.from.clone())
            .to(address.parse().map_err(|error| format!("the address is not valid: {error}"))?)
            .subject(format!("[wasmcron] {}", message.headline))
            .date(SystemTime::UNIX_EPOCH + Duration::from_micros(message.at.micros().unsigned_abs()))
            // The same in each try, since one whose last reply was lost may have arrived.
            .message_id(Some(format!("<{}@{}>", message.id, self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN)
            .body(format!("{}.\n\n{}\n{link}", message.headline, message.details));
        self.transport.send(mail.map_err(|error| error.to_string())?).await.map(drop).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mail_leaves_the_machine_in_the_clear_only_on_request() {
        for (url, security, port) in [
            ("smtp://mail.example.com", Security::StartTls, 587),
            ("SMTPS://mail.example.com/", Security::Tls, 465),
            ("smtp://[::1]:2525", Security::StartTlsIfOffered, 2525),
            ("smtp://relay?tls=off", Security::Off, 25),
        ] {
            let url: SmtpUrl = url.parse().unwrap();
            assert_eq!((url.security, url.port), (security, port));
        }
    }

    #[test]
    fn a_bad_url_is_not_repeated() {
        for url in ["smtp://ann:1/hunter2@mail", "smtp://ann:1#hunter2@mail", "http://hunter2", "smtp://mail?hunter2"] {
            assert!(url.parse::<SmtpUrl>().is_err_and(|error| !error.contains("hunter2")), "{url}");
        }
    }
}
