//! Follows the guide that ports a script, with the real toolchains.

use std::fs;

use wasmcron_test_kit::manual::{self, Step};

use super::projects::{author, succeed};
use super::with_fleet;

#[test]
fn a_script_is_ported_as_the_guide_says() {
    with_fleet(|_| {
        let (dir, mut shown) = (tempfile::tempdir().unwrap(), Vec::new());
        for step in manual::page("docs/guides/port-a-script.md").steps() {
            match step {
                Step::Save { path, text } => {
                    fs::create_dir_all(dir.path().join(&path).parent().unwrap()).unwrap();
                    fs::write(dir.path().join(path), text).unwrap();
                }
                Step::Type(line) => match line.strip_prefix("cat ") {
                    Some(file) => shown.push(fs::read_to_string(dir.path().join(file)).unwrap()),
                    None => _ = succeed(author(dir.path()).args(&manual::wasmcron_in(&line).unwrap()[1..])),
                },
                Step::StopHosts => unreachable!("the guide starts no host"),
            }
        }
        assert_eq!(shown, ["230 EUR\n", "acme globex\n"]);
    });
}
