//! Python.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::contract::Subject;
use super::projects::{self, assert_greets, author, fail, succeed};
use super::with_fleet;
use crate::harness::web::{Reply, Web};
use crate::harness::{Company, repository};

super::conformance!("python");

#[test]
fn three_commands_make_a_job() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let (home, build) = (home.path(), ["build", "greeter", "--out", "jobs"]);
    succeed(author(home).args(["new", "greeter", "--lang", "python"]));
    let source = home.join("greeter/handler.py");
    let password = "tiger lily by the garden wall";
    let code = format!("\u{feff}{}WORDS = '{password}'\n", fs::read_to_string(&source).unwrap()).replace('\n', "\r\n");
    fs::write(&source, &code).unwrap();

    succeed(author(home).args(build));
    assert!(succeed(author(home).args(build)).starts_with("up to date"));
    assert_greets(&mut author(home));

    let has_password =
        || String::from_utf8_lossy(&fs::read(home.join("jobs/greeter.wasm")).unwrap()).contains(password);
    assert!(has_password());
    fs::write(&source, "import os\ndef run(ctx):\n    return os.getcwd()\n").unwrap();
    assert_eq!(edited(home), ("/".to_owned(), false), "the last snapshot will do");
    assert!(!has_password());

    fs::write(&source, "import sys\nasync def run(ctx):\n    return 'asyncio' in sys.modules\n").unwrap();
    assert_eq!(edited(home), ("true".to_owned(), true), "asyncio is new to the snapshot");
    fs::write(&source, "import sys\ndef run(ctx):\n    return 'asyncio' in sys.modules\n").unwrap();
    assert_eq!(edited(home), ("false".to_owned(), true), "asyncio must go from the snapshot");

    let greeting = "def run(ctx):\n    return open('greeting.txt').read()\ndefaults = {'timeout': '7m'}\n";
    fs::write(&source, greeting).unwrap();
    fs::write(home.join("greeter/greeting.txt"), "hello").unwrap();
    assert_eq!(edited(home), ("hello".to_owned(), false), "the last snapshot will do");
    assert!(succeed(author(home).args(["check", "jobs", "--json"])).contains("\"7m\""));

    fs::write(&source, "\ndef run(ctx:\n").unwrap();
    assert!(fail(author(home).args(build), 1).contains("handler.py:2: '(' was never closed"));
}

/// Builds the greeter. Returns its result, and whether that took componentize-py.
fn edited(home: &Path) -> (String, bool) {
    let output = author(home).args(["build", "greeter", "--out", "jobs"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    let tried: Value =
        serde_json::from_str(&succeed(author(home).args(["try", "jobs/greeter.wasm", "--json"]))).unwrap();
    (tried["result"].as_str().unwrap().to_owned(), said.contains("componentize-py"))
}

#[test]
fn a_build_that_fails_names_every_fault_at_once() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let project = [
        ("requirements.txt", "numpy==2.4.6\npsycopg2==2.9.13\norjson==3.13.0\npsycopg2-binary==2.9.13\n"),
        ("handler.py", "import numpy, fcntl\nimport rare\nURL = 'postgresql+psycopg2://db'\ndef run(ctx): pass\n"),
        ("rare.py", "def once_a_year():\n    import absent\n    from orjson import loads\n    import numpy\n"),
    ];
    project.iter().for_each(|(name, text)| fs::write(home.path().join(name), text).unwrap());

    let error = fail(author(home.path()).args(["build", "--name", "report"]), 1);

    let faults = [
        "6 things are wrong",
        "pip finds no wheel of psycopg2 for Python 3.14",
        "handler.py:1: numpy is native code, and that cannot run in the sandbox; use a pure-Python package, or run",
        "handler.py:1: Python lacks the module fcntl in the sandbox",
        "handler.py:3: psycopg2 is native code, and that cannot run in the sandbox; use pg8000",
        "rare.py:2: there is no module absent; add its package to requirements.txt",
        "rare.py:3: orjson is native code, and that cannot run in the sandbox; use json",
    ];
    assert!(faults.iter().all(|fault| error.contains(fault)), "{error}");
}

#[test]
fn a_missing_toolchain_is_named_with_how_to_get_it() {
    let home = tempfile::tempdir().unwrap();
    succeed(author(home.path()).args(["new", "greeter", "--lang", "python"]));

    let error = fail(author(home.path()).env("PATH", home.path()).args(["build", "greeter"]), 2);

    assert!(error.contains("python3 is not on the PATH") && error.contains("install Python"), "{error}");
}

#[test]
fn late_imports_data_files_and_source_lines_are_in_the_handler() {
    with_fleet(|fleet| {
        let mut subject = Subject::new(fleet, "python");
        subject.start("retries = 0");

        subject.expect(&[
            ("python notes.greeting('<Zoë>')", "Grüße, &lt;Zoë&gt;"),
            ("python use('fractions').Fraction(2, 4)", "1/2"),
            ("python 'ω'.encode('cp1253')", "f9"),
            ("python datetime.strptime('3 Mar 2027', '%d %b %Y').date()", "2027-03-03"),
            ("python EPOCH.astimezone(use('zoneinfo').ZoneInfo('Europe/Athens'))", "1970-01-01 02:00:00+02:00"),
            ("python use('pkgutil').get_data('notes', 'greeting.txt')[:2]", "4772"),
        ]);

        let run = subject.run(&["crash the gasket blew"]);
        assert_eq!(run.last_error(), "LookupError: the gasket blew");
        let log = subject.log(&run);
        assert!(log.contains("File \"handler.py\", line ") && log.contains("raise LookupError(message)"), "{log}");
        assert_eq!(subject.run(&["python use('sys').exit(3)"]).last_error(), "exited with status 3");
        assert_eq!(subject.run(&["python use('sys').exit()"]).status, "succeeded");
    });
}

#[test]
fn an_attempt_has_the_zone_of_its_job_and_ends_like_a_process() {
    with_fleet(|fleet| {
        let mut subject = Subject::new(fleet, "python");
        subject.start("env.TZ = 'Asia/Kolkata'");

        subject
            .expect(&[("python datetime.fromtimestamp(0)", "1970-01-01 05:30:00"), ("python time.timezone", "-19800")]);
        let run = subject.run(&["python use('atexit').register(print, 'said at exit')"]);
        assert!(subject.log(&run).contains("said at exit"), "{}", subject.log(&run));
    });
}

#[test]
fn a_bad_argument_is_an_exception_and_no_trap() {
    with_fleet(|fleet| {
        let mut subject = Subject::new(fleet, "python");
        subject.start("");

        subject.expect(&[
            ("python ctx.state.set('n', 1)", "error: must be a str or bytes, not int"),
            ("python ctx.state.get('\\udc80')", "error: surrogates not allowed"),
            ("python log.info('\\udc80')", "-"),
            ("python ctx.progress(-1)", "error: done must be a whole number"),
            ("python ctx.enqueue('subject', at=datetime.now())", "error: with no zone"),
            ("python db.execute('SELECT ?', 'x')", "error: in a list or a tuple"),
            ("python db.execute('SELECT ?', [{1}])", "error: parameter 1 is a set"),
            ("python http.get('example')", "error: must start with http://"),
            ("python http.get('http://127.0.0.1', headers={'a': 'b\\r\\nc: d'})", "error: has a character"),
        ]);
    });
}

#[test]
fn http_streams_and_carries_requests_and_urllib() {
    with_fleet(|fleet| {
        let web = Web::start(|request| match request.path.as_str() {
            "/lines" => Reply::new(200, "line\n".repeat(100_000)),
            "/length" => Reply::new(200, format!("{} {:?}", request.body.len(), request.header("content-length"))),
            "/moved" => Reply::new(302, "").header("location", "/here"),
            path => Reply::new(200, format!("{path} {}", request.body)).header("set-cookie", "seen=yes"),
        });
        let (origin, broken) = (web.origin(), server_that_breaks_off());
        let mut subject = Subject::new(fleet, "python");
        subject.start(&format!("allow.http = ['{origin}', '{broken}']"));
        let step = |code: &str| format!("python {}", code.replace("WEB", &origin).replace("BROKEN", &broken));

        subject.expect(&[
            (&step("sum(line == b'line\\n' for line in http.get('WEB/lines'))"), "100000"),
            (&step("http.put('WEB/length', data=(b'x' * 99_999 for _ in range(30))).text()"), "2999970 None"),
            (&step("http.put('WEB/length', data=use('io').BytesIO(b'abc')).text()"), "3 Some(\"3\")"),
            (&step("http.post('WEB/é', params={'a': 'b&c'}, data={'d': [1, 2]}).text()"), "/%C3%A9?a=b%26c d=1&d=2"),
            (&step("sum(http.get('WEB/unread').ok for _ in range(150))"), "150"),
            (&step("http.get('WEB/moved').raise_for_status()"), "error: answered with status 302"),
            (&step("http.get('BROKEN').read()"), "error: connection terminated"),
            (&step("notes.fetch('WEB/post')"), "200 /post {\"a\": 1} yes"),
            (&step("use('urllib.request').urlopen('WEB/moved').read().decode().strip()"), "/here"),
        ]);
    });
}

/// Its one response is shorter than it says.
fn server_that_breaks_off() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let _ = stream.read(&mut [0; 4096]);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nhalf").unwrap();
    });
    origin
}

#[test]
fn the_cleanup_example_deletes_only_old_files_that_match() {
    with_fleet(|fleet| {
        let home = tempfile::tempdir().unwrap();
        let (home, logs) = (home.path(), home.path().join("logs"));
        let (gone, kept) = (["logs/a.log", "logs/2020/01/b.log"], ["logs/new.log", "logs/old.txt", "outside/c.log"]);
        for name in gone.iter().chain(&kept) {
            let (path, days) = (home.join(name), if name.contains("new") { 29 } else { 31 });
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "12345").unwrap();
            File::open(&path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        }
        symlink("../outside", logs.join("link")).unwrap();
        let job = fs::read_to_string(repository().join("examples/cleanup/cleanup.toml")).unwrap();
        let job = format!("schedule = '0 0 1 1 *'\n{}", job.replace("/var/log/myapp", logs.to_str().unwrap()));
        fleet.jobs.put("cleanup.wasm", projects::handler("examples/cleanup"));
        fleet.jobs.put("cleanup.toml", &job);
        fleet.jobs.put("real.toml", format!("handler = 'cleanup.wasm'\n{}", job.replace(", \"--dry-run\"", "")));
        fleet.start(&["a"]);

        for (job, result) in [("cleanup", "would delete 2 files, 10 bytes"), ("real", "deleted 2 files, 10 bytes")] {
            let id = fleet.cli.trigger(job, &[]);
            let run = fleet.cli.wait_for_run(job, |run| run.id == id && run.is_over());
            assert_eq!(run.result.as_deref(), Some(result), "{}", fleet.cli.text(&["logs", &id]));
        }

        assert!(kept.iter().all(|name| home.join(name).exists()));
        assert!(!logs.join("a.log").exists() && !logs.join("2020").exists());
    });
}
