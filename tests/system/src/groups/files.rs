//! Bundled files, time zones and `/tmp`, through the handler in `tests/handlers/files`.

#[path = "../../../handlers/files/src/steps.rs"]
mod steps;

use std::fs;

use serde_json::Value;
use tempfile::TempDir;
use wasmcron_toolchain::{add_deflated_file, add_file};

use crate::harness::{self, Company, Guest, wasmcron};
use crate::stores::sqlite::Sqlite;

/// A directory with the job, and with `out/` for it to be granted.
fn job(settings: &str) -> TempDir {
    let (dir, mut wasm) = (tempfile::tempdir().unwrap(), Guest::Files.bytes());
    for (path, text) in [("/app/a.txt", "old"), ("/app/mail/b.html", "bee"), ("/app/a.txt", "new"), ("/app/none", "")] {
        add_file(&mut wasm, path, text.as_bytes());
    }
    fs::write(dir.path().join("files.wasm"), wasm).unwrap();
    fs::write(dir.path().join("files.toml"), settings).unwrap();
    fs::create_dir(dir.path().join("out")).unwrap();
    dir
}

/// What `try` prints.
fn attempt(job: &TempDir, steps: &str) -> (Value, String) {
    let _turn = Company::Shared.wait_for_turn();
    let mut command = wasmcron();
    let output = command.current_dir(job).args(["try", "files.toml", "--json", "--input", steps]).output().unwrap();
    let all = format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    (serde_json::from_slice(&output.stdout).expect(&all), all)
}

#[track_caller]
fn check(job: &TempDir, steps: &[(&str, &str)]) {
    let (report, all) = attempt(job, &Vec::from_iter(steps.iter().map(|(step, _)| *step)).join("\n"));
    let answers = Vec::from_iter(report["result"].as_str().expect(&all).lines());
    assert_eq!(answers.len(), steps.len());
    for ((step, expected), answer) in steps.iter().zip(answers) {
        assert_eq!(answer, *expected, "{step}");
    }
}

#[test]
fn bundled_files_and_time_zones_are_there_and_read_only() {
    let steps = [
        ("list /", "[app tmp usr]"),
        ("list /app", "[a.txt mail none]"),
        ("read /app/mail/../a.txt", "3 0:new"),
        ("read app/mail/b.html", "3 0:bee"),
        ("read /app/none", "0"),
        ("magic /usr/share/zoneinfo/America/Argentina/Ushuaia", "TZif"),
        ("stat /usr/share/zoneinfo/Europe", "dir"),
        ("read /etc/passwd", "NotFound"),
        ("read /../etc/passwd", "PermissionDenied"),
        ("write /app/a.txt x", "ReadOnlyFilesystem"),
        ("write /new x", "ReadOnlyFilesystem"),
        ("unlink /app/a.txt", "ReadOnlyFilesystem"),
        ("rename /app/a.txt /tmp/a.txt", "ReadOnlyFilesystem"),
        ("rmdir /tmp", "ReadOnlyFilesystem"),
        ("mkdir /tmp", "AlreadyExists"),
    ];
    check(&job(""), &steps);
}

#[test]
fn a_deflated_file_reads_like_any_other_within_its_limits() {
    let (dir, most) = (job(""), wasmcron_test_kit::limit("a deflated file, once inflated"));
    let bundle = |add: &dyn Fn(&mut Vec<u8>)| {
        let mut wasm = Guest::Files.bytes();
        add(&mut wasm);
        fs::write(dir.path().join("files.wasm"), wasm).unwrap();
    };
    let refusal = || String::from_utf8(wasmcron().arg("check").arg(dir.path()).output().unwrap().stderr).unwrap();
    let section = |size: [u8; 3]| [b"\0\x1e\x16wasmcron.file.deflated\x02/a", &size[..], b"!"].concat();

    bundle(&|wasm| {
        add_deflated_file(wasm, "/b", b"bee");
        add_deflated_file(wasm, "/largest", &vec![0; most]);
        add_deflated_file(wasm, "/larger", &vec![0; most + 1]);
    });
    let sizes = [most, most + 1].map(|size| size.to_string());
    check(&dir, &[("read /b", "3 0:bee"), ("read /largest", &sizes[0]), ("read /larger", &sizes[1])]);

    bundle(&|wasm| wasm.extend(section([0x80, 0x80, 0x40])));
    let (report, all) = attempt(&dir, "read /a");
    assert_eq!(report["result"], "Uncategorized", "a damaged file cannot be read: {all}");
    bundle(&|wasm| wasm.extend(section([0x81, 0x80, 0x40])));
    assert!(refusal().contains("\"/a\" inflates to more than 1MiB"), "{}", refusal());
    let count = wasmcron_test_kit::limit("its bundled files, once inflated") / most + 1;
    bundle(&|wasm| wasm.extend(section([0x80, 0x80, 0x40]).repeat(count)));
    assert!(refusal().contains("inflate to more than 256MiB"), "{}", refusal());
}

#[test]
fn a_grant_wins_over_what_is_at_its_path() {
    let beside = job("allow.dirs = './out::/data/out'");
    let steps = [
        ("write /data/out/a granted", "ok"),
        ("list /data", "[out]"),
        ("write /tmp/a x", "ok"),
        ("rename /tmp/a /data/out/a", "CrossesDevices"),
        ("list /data/out", "[a]"),
    ];
    check(&beside, &steps);
    assert_eq!(fs::read_to_string(beside.path().join("out/a")).unwrap(), "granted");

    for (guest, written) in [("/tmp", "out/a"), ("/", "out/tmp/a"), (".", "out/tmp/a")] {
        let over = job(&format!("allow.dirs = './out::{guest}'"));
        fs::create_dir(over.path().join("out/tmp")).unwrap();
        let zone = ("magic /usr/share/zoneinfo/UTC", "TZif");
        check(&over, &[("write /tmp/a kept", "ok"), ("read /app/a.txt", "3 0:new"), zone]);
        assert_eq!(fs::read_to_string(over.path().join(written)).unwrap(), "kept", "{guest}");
    }
}

#[test]
fn tmp_answers_as_linux_does() {
    let mut dice = fastrand::Rng::with_seed(16);
    let mut step = |number: usize| {
        let mut path = || {
            let names = (0..[1, 1, 2, 2, 3][dice.usize(..5)]).map(|_| ["/a", "/b", "/c"][dice.usize(..3)]);
            format!("ROOT{}", String::from_iter(names))
        };
        let (path, other) = (path(), path());
        // Around the ends of the host's pages.
        let offset = (dice.u64(..3) * 16_384 + dice.u64(..8)).saturating_sub(4);
        match dice.usize(..20) {
            0 => format!("write {path} w{number}"),
            1 => format!("append {path} a{number}"),
            2 | 3 => format!("patch {path} {offset} p{number}"),
            4 => format!("resize {path} {offset}"),
            5 => format!("touch {path} {number}"),
            6..=8 => format!("rename {path} {other}"),
            verb => {
                let verbs = "create read read stat list mkdir mkdir rmdir unlink purge orphan";
                format!("{} {path}", verbs.split(' ').nth(verb - 9).unwrap())
            }
        }
    };
    let script = Vec::from_iter((0..3_000).map(&mut step)).join("\n");
    let native = tempfile::tempdir().unwrap();
    let expected = steps::take_all(&script.replace("ROOT", native.path().to_str().unwrap()));
    for answer in ["NotFound", "NotADirectory", "IsADirectory", "DirectoryNotEmpty", "InvalidInput", " 1638"] {
        assert!(expected.contains(answer), "the steps never lead to {answer}");
    }
    check(&job(""), &Vec::from_iter(script.replace("ROOT", "/tmp").lines().zip(expected.lines())));
}

#[test]
fn tmp_counts_toward_the_memory_of_the_attempt() {
    let job = job("limits.memory = '8MiB'");
    let steps = ["fill /tmp/a 4", "unlink /tmp/a", "fill /tmp/b 4", "fill /tmp/b 4", "resize /tmp/b 1000000000000"];
    check(&job, &steps.map(|step| (step, "ok")));

    let (report, all) = attempt(&job, "fill /tmp/a 4\nfill /tmp/b 4");
    assert_eq!(report["outcome"], "out-of-memory", "{all}");
    assert!(all.contains("/tmp holds") && all.contains("raise `limits.memory`"), "{all}");
}

#[test]
fn tmp_goes_with_its_attempt() {
    harness::run::<Sqlite>(Company::Shared, |fleet| {
        fleet.jobs.put("files.wasm", Guest::Files.bytes());
        fleet.start(&["a"]);
        for _ in 0..2 {
            let id = fleet.cli.trigger("files", &["--input", "list /tmp\nwrite /tmp/a x\nlist /tmp"]);
            let run = fleet.cli.wait_for_run("files", |run| run.id == id && run.is_over());
            assert_eq!(run.result.as_deref(), Some("[]\nok\n[a]"));
        }
    });
}
