//! Messages are part of the product, so their wording shows up in review.

use std::path::Path;

use super::*;

/// Each `invalid/NAME.toml` must give exactly `invalid/NAME.txt`. `BLESS=1` rewrites those.
#[test]
fn each_invalid_file_gets_its_exact_messages() {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/invalid")).unwrap();
    let cases: Vec<_> = cases.map(|case| case.unwrap().path()).filter(|p| p.extension().unwrap() == "toml").collect();
    assert!(!cases.is_empty());
    for case in cases {
        let site = Site::new();
        let catalog = site.write("a.wasm", handler("")).write("a.toml", fs::read(&case).unwrap()).load();
        let lines = site.messages(&catalog.problems).into_iter().zip(&catalog.problems);
        let found: String = lines.map(|(line, problem)| format!("{line}\n    stops {:?}\n", problem.jobs)).collect();
        if std::env::var_os("BLESS").is_some() {
            fs::write(case.with_extension("txt"), &found).unwrap();
        }
        assert_eq!(found, fs::read_to_string(case.with_extension("txt")).unwrap(), "{}", case.display());
        assert!(catalog.jobs.is_empty(), "{}", case.display());
    }
}

fn only_problem(site: &Site) -> String {
    let messages = site.messages(&site.load().problems);
    assert_eq!(messages.len(), 1, "{messages:?}");
    messages[0].clone()
}

#[test]
fn embedded_defaults_neither_grant_nor_raise() {
    for (defaults, message) in [
        ("args = ['-v']", ", line 1: only a job file may set args"),
        ("retries = 1\n[env]\nA = 'b'", ", line 2: only a job file may set env"),
        ("allow.dirs = ['/::/']", ", line 1: only a job file may set allow.dirs"),
        ("allow.read_dirs = ['/::/']", ", line 1: only a job file may set allow.read_dirs"),
        ("allow.http = ['https://a']", ", line 1: only a job file may set allow.http"),
        ("allow.tcp = ['a:1']", ", line 1: only a job file may set allow.tcp"),
        ("secret_headers.'https://a'.b = 'secret:c'", ", line 1: only a job file may set secret_headers"),
        ("allow.sql.a = 'b'", ", line 1: only a job file may set allow.sql"),
        ("allow.jobs = ['b']", ", line 1: only a job file may set allow.jobs"),
        ("except = 'a.ics'", ", line 1: only a job file may name an .ics file"),
        ("after = 'b'", ", line 1: only a job file may set after"),
        ("priority = 1", ", line 1: only a job file may raise priority above 0"),
        ("secrets = ['a']", ", line 1: only a job file may set secrets"),
        ("handler = 'b.wasm'", ", line 1: only a job file may set handler"),
        ("timeout = 'none'", ", line 1: only a job file may raise timeout above \"1h\""),
        ("limits.memory = '257MiB'", ", line 1: only a job file may raise limits.memory above \"256MiB\""),
        ("limits.fuel = 2e12", ", line 1: only a job file may raise limits.fuel above 1000000000000"),
        ("schedule = '@sometimes'", ", schedule: unknown schedule"),
    ] {
        let found = only_problem(Site::new().write("a.wasm", handler(defaults)));
        assert!(found.starts_with(&format!("jobs/a.wasm: in its embedded defaults{message}")), "{found}");
    }
}

#[test]
fn a_secret_header_that_would_not_stay_secret_or_never_be_sent_is_refused() {
    for (settings, message) in [
        ("secret_headers.'https://b'.key = 'secret:key'", "https://b is not allowed; add it to allow.http"),
        ("secret_headers.'https://*.a'.key = 'secret:key'", "it must be one origin, with no *"),
        ("secret_headers.'https://a/v1'.key = 'secret:key'", "a grant covers every path"),
        ("secret_headers.'https://a'.key = 'Bearer hunter2'", "key: it must name a secret"),
        ("secret_headers.'https://a'.Host = 'secret:key'", "host is set by the host"),
        ("secret_headers.'https://a' = { key = 'secret:a', KEY = 'secret:b' }", "key is set twice for https://a"),
        ("secret_headers.key = 'secret:key'", "expected origins, each with a table of headers"),
        ("secret_headers.'https://a'.key = 'secret:key'\nsecrets = 'key'", "key is also in secrets"),
        ("secret_headers.'https://a'.key = 'secret:key'\ncommand = 'true'", "it is only for a job with a handler"),
    ] {
        let (site, job) = (Site::new(), format!("allow.http = 'https://a'\n{settings}"));
        let found = only_problem(site.write("a.wasm", handler("")).write("a.toml", job));
        assert!(found.starts_with(&format!("jobs/a.toml:2: secret_headers: {message}")), "{found}");
        assert!(!found.contains("hunter2"));
    }
}

#[test]
fn another_encoding_is_named_with_its_line() {
    assert_eq!(
        only_problem(Site::new().write("a.toml", b"retries = 1\n# caf\xe9\n")),
        "jobs/a.toml:2: this is neither UTF-8 nor UTF-16 text; save the file as UTF-8"
    );
}

#[test]
fn utf_16_without_a_byte_order_mark_is_refused_with_the_fix() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            only_problem(Site::new().write("a.toml", Vec::from_iter("retries = 1\n".encode_utf16().flat_map(unit)))),
            "jobs/a.toml:1: invalid TOML: this line has a NUL character; save the file as UTF-8"
        );
    }
}

#[test]
fn a_file_name_cannot_steer_the_terminal() {
    assert_eq!(
        only_problem(Site::new().write("a\x1b[2J.wasm", handler(""))),
        "jobs/a\\u{1b}[2J.wasm: a job's name must not contain '\\u{1b}'; rename the file"
    );
}

#[test]
fn a_missing_directory_is_an_error() {
    let site = Site::new();
    let problem = crate::load(&site.path("../nowhere"), &DefaultsFile::default(), &HANDLERS).unwrap_err();
    assert_eq!(site.messages(&[problem]), ["nowhere: the jobs directory does not exist; create it, or name another"]);
}

#[test]
fn two_monitors_cannot_share_a_uuid() {
    let (site, file) = (Site::new(), "monitor.uuid = '0f6e1c2a-7b1d-4c55-9a3e-5d2b8c7a9e10'");
    assert!(
        only_problem(site.write("a.toml", file).write("b.toml", file)).contains("b.toml:1: monitor.uuid: a has it too")
    );
}

#[test]
fn a_range_without_quotes_is_told_to_get_them() {
    let message = only_problem(Site::new().write("a.toml", "except = [2027-12-24..2027-12-26]"));
    assert!(message.starts_with("jobs/a.toml:1: invalid TOML: put a range in quotes"), "{message}");
}
