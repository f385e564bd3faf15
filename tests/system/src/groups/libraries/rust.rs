//! Rust. Natively, the cases run in this program.

#[path = "../../../../libraries/rust/src/cases.rs"]
mod cases;

use std::net::TcpStream;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use super::compare::{Allow, Language, env};
use super::servers::SERVERS;
use crate::harness::Company;

const RUST: Language =
    Language { project: "tests/libraries/rust", native: || unreachable!("it needs no other program") };
pub const CASES: &[&str] = &["std_net", "tls"];

#[expect(deprecated, reason = "its successor needs a provider, and the one for ring is deprecated too")]
fn secure(mut stream: TcpStream, server: &str) -> std::io::Result<StreamOwned<ClientConnection, TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&SERVERS.ca_file).unwrap()).unwrap();
    let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let mut client = ClientConnection::new(config.into(), server.to_owned().try_into().unwrap()).unwrap();
    client.complete_io(&mut stream).map(|_| StreamOwned::new(client, stream))
}

#[test]
fn each_case_gives_what_it_gives_natively() {
    let _turn = Company::Shared.wait_for_turn();
    for case in CASES {
        let native: Value = serde_json::from_str(&cases::run(case, &env(), secure).unwrap()).unwrap();
        assert_eq!(RUST.in_host(case, Allow::HttpAndTcp), Ok(native), "{case}");
    }
}
