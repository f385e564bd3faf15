//! The checks of a URL that sqlx does not make.

use url::Url;

use crate::{Result, StoreError};

/// `files` are the options that name a file. No message repeats a part of the URL, which may be a piece of a
/// password that was not encoded.
pub fn check_url(text: &str, scheme: &str, options: &[&str], files: &[&str]) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| url.fragment().is_none() && !url.path().contains('@'));
    let url = url.ok_or_else(|| {
        StoreError::Invalid(format!(
            "write it as {scheme}://USER:PASSWORD@HOST:PORT/DATABASE, with one host, \
             and percent-encode any / ? # or @ in the password"
        ))
    })?;
    for (name, value) in url.query_pairs() {
        if files.contains(&&*name) {
            std::fs::read(&*value)
                .map_err(|error| StoreError::Invalid(format!("cannot read the file in {name}: {error}")))?;
        } else if !options.contains(&&*name) {
            // Ignoring it could turn a misspelt TLS mode into a connection that is not verified.
            let known = [options, files].concat().join(", ");
            return Err(StoreError::Invalid(format!("it has an unknown option; use only {known}")));
        }
    }
    Ok(url)
}
