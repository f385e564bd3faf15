//! What a URL says: where the server is, and the token for it.

use std::str::FromStr;

use url::{Position, Url};
use wasmcron_connect::parts::unknown_option;

use crate::{Result, StoreError};

pub struct Address {
    /// `https://` or `http://`, and free of secrets.
    pub base: String,
    /// Empty for a server that asks for none.
    pub token: String,
}

impl FromStr for Address {
    type Err = StoreError;

    /// An error repeats no part of the text, as any part of a mistyped URL may be the token.
    fn from_str(text: &str) -> Result<Address> {
        let invalid =
            |problem: &str| StoreError::Invalid(format!("{problem}; write libsql://HOST[:PORT]?authToken=TOKEN"));
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        if rest.is_empty() || rest.starts_with(['/', '?']) {
            return Err(invalid("the URL names no server"));
        }
        let scheme = if scheme == "libsql+http" { "http" } else { "https" };
        let url = Url::parse(&format!("{scheme}://{rest}")).map_err(|error| invalid(&error.to_string()))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("libSQL takes a token, not a user and password"));
        } else if url.fragment().is_some() {
            return Err(invalid("the URL holds a '#'"));
        }

        let mut token = String::new();
        for (name, value) in url.query_pairs() {
            if !name.eq_ignore_ascii_case("authToken") {
                let refusal = unknown_option(url.query().unwrap_or_default(), &name, "authToken");
                return Err(StoreError::Invalid(format!("{refusal}; libsql+http:// turns TLS off")));
            }
            token = value.trim().to_owned();
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(invalid("the token holds a blank, a '+' that is not written %2B, or a character beyond ASCII"));
        }
        Ok(Address { base: url[..Position::AfterPath].trim_end_matches('/').to_owned(), token })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_taken_out_of_the_url() {
        for (text, base, token) in [
            ("libsql://db.example?authToken=a.b-c_d", "https://db.example", "a.b-c_d"),
            ("libsql://DB.example:8443/cron/?AUTHTOKEN=a%2Bb==%0A", "https://db.example:8443/cron", "a+b=="),
            ("libsql+http://[::1]:8080/", "http://[::1]:8080", ""),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!((address.base.as_str(), address.token.as_str()), (base, token));
        }
    }

    #[test]
    fn a_bad_url_is_explained_and_not_repeated() {
        for (text, cause) in [
            ("libsql://?authToken=hunter2", "no server"),
            ("libsql:///var/hunter2.db", "no server"),
            ("libsql://db:hunter2", "port"),
            ("libsql://ann:hunter2@db", "not a user"),
            ("libsql://db?hunter2", "use only authToken"),
            ("libsql://db?tls=0", "libsql+http://"),
            ("libsql://db?authToken=a#hunter2", "'#'"),
            ("libsql://db?authToken=hunter2%0D%0Ab", "a blank"),
        ] {
            let Some(StoreError::Invalid(line)) = text.parse::<Address>().err() else { panic!("{text} passed") };
            assert!(line.contains(cause) && !line.contains("hunter2"), "{line}");
        }
    }
}
