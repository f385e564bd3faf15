//! Jobs written for CPython.

use std::process::Command;

use super::compare::{Allow, Language, cases};
use super::servers::SERVERS;
use crate::harness::{Company, repository};

const PYTHON: Language = Language { project: "tests/libraries/python", native };

/// With the packages that `./tests/run` installs, and none of this machine's.
fn native() -> Command {
    let (mut python, packages) = (Command::new("python3"), repository().join(".tools/python-libraries"));
    python.args(["-S", "native.py"]).env("PYTHONPYCACHEPREFIX", packages.join("cache")).env("PYTHONPATH", &packages);
    // Some libraries keep files in the user's home.
    python.env("HOME", packages);
    python
}

cases!(PYTHON:
    standard_http, requests_sync, httpx_sync, httpx_async, aiohttp_client, boto3_s3, stripe_client,
    jinja2_files, openpyxl_workbook, bundled_files, late_imports, temporary_files,
    zones, local_time, asyncio_tasks, thread_pools, key_derivation;
    tcp: plain_sockets, tls_sockets, asyncio_streams, smtplib_mail, aiosmtplib_mail,
    sqlalchemy_pg8000, sqlalchemy_pymysql,
);

#[test]
fn what_cannot_work_raises_and_says_what_to_do() {
    let _turn = Company::Shared.wait_for_turn();
    let messages = PYTHON.in_host("refusals", Allow::Http).unwrap();

    let tcp = |name: &str| format!("tcp = [\"127.0.0.1:{}\"]", SERVERS.env[name].rsplit(':').next().unwrap());
    let (mail, http, https) = (tcp("SMTP_PORT"), tcp("HTTP_ORIGIN"), tcp("HTTPS_ORIGIN"));
    let plain = format!("http = [\"{}\"]", SERVERS.env["HTTPS_ORIGIN"].replace("https", "http"));
    let most = format!("at most {} bytes", wasmcron_test_kit::limit("a request's head from a Python socket"));
    let expected = [
        ("mail", &mail[..]),
        ("origin", "http = [\"https://other.localhost\"]"),
        ("scheme", &plain),
        ("other protocol", &http),
        ("upgrade", &http),
        ("host header", &http),
        ("long head", &most),
        ("client certificate", &https),
        ("another authority", &https),
        ("certificate", "only under allow.tcp"),
        ("udp", "use a command for UDP"),
        ("listen", "cannot accept connections"),
        ("thread", "use asyncio"),
        ("consumer", "would wait for ever"),
        ("event loop", "would wait for ever"),
        ("locale", "only C, and not de_DE.UTF-8"),
        ("zone", "'Europe/Atlantis', which is no time zone"),
    ];
    for (name, part) in expected {
        assert!(messages[name].as_str().is_some_and(|message| message.contains(part)), "{name}: {messages:#}");
    }
}
