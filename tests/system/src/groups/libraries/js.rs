//! Jobs written for Node.

use std::process::Command;

use super::compare::{Language, cases};

const JS: Language = Language { project: "tests/libraries/js", native };

fn native() -> Command {
    let mut node = Command::new("node");
    node.arg("native.js");
    node
}

cases!(JS: fetch);
