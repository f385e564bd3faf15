//! An empty list of built-in certificate authorities.
//!
//! sqlx adds its built-in authorities to the one that a URL names, and has no setting against that. The workspace
//! gives it this list instead, so it trusts only what `wasmcron-connect` hands it.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
