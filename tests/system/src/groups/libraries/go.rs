//! Jobs written for Go's standard library.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use super::compare::{Allow, Language, cases};
use crate::groups::languages::projects;
use crate::harness::{Company, built, repository};

const GO: Language = Language { project: "tests/libraries/go", native };

fn native() -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        // This puts the SDK where go.mod expects it.
        projects::handler(GO.project);
        let program = built("guests").join("projects/libraries-go");
        let mut go = Command::new("go");
        projects::succeed(
            go.current_dir(repository().join(GO.project))
                .args(["build", "-trimpath", "-buildvcs=false", "-o"])
                .arg(&program),
        );
        program
    });
    Command::new(&*PROGRAM)
}

cases!(GO: http_client, own_transport, zones, temp_files; tcp: own_tls, tcp, tls, smtp);

#[test]
fn a_refusal_names_the_grant() {
    let _turn = Company::Shared.wait_for_turn();
    let said = GO.in_host("refusals", Allow::Http).unwrap();

    let add = |entry| format!("it is not allowed; put this under [allow] in the job file: {entry}");
    let dial = |host| format!("dial tcp: {}", add(format!("tcp = [\"{host}:N\"]")));
    let request = add(r#"http = ["http://127.0.0.1:N"]"#.to_owned());
    let own_tls = "a request with TLS settings of its own needs a socket";
    let only_tcp = "a sandbox can only dial TCP: it has no listeners, UDP or Unix sockets";
    let expected = json!({
        "by name": [dial("localhost"), true],
        "by address": [dial("127.0.0.1"), true],
        "lookup": [format!("lookup localhost: {}", add(r#"tcp = ["localhost:PORT"]"#.to_owned())), true],
        "request": [format!("Get \"http://127.0.0.1:N\": request denied: {request}"), true],
        "own TLS": [format!("Get \"https://127.0.0.1:N\": {own_tls}: {}", dial("127.0.0.1")), true],
        "listen": [format!("listen tcp 127.0.0.1:0: {only_tcp}"), false],
        "udp": [format!("dial udp 127.0.0.1:N: {only_tcp}"), false],
    });
    assert_eq!(said, expected);
}
