//! The report in `benches/report`, in a sandbox and on Node. Each time is that of a whole process.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;

use crate::process::Process;
use crate::report::Report;
use crate::server::{Server, free_port};
use crate::{Args, Result, stopwatch, wait_until};

const PROJECT: &str = "benches/report";

pub fn measure(args: &Args, _: &str, report: &mut Report) -> Result<()> {
    let (postgres, dir, s3) = (Server::start("postgres")?, tempfile::tempdir()?, format!("127.0.0.1:{}", free_port()?));
    let (url, origin) = (&postgres.url, format!("http://{s3}"));
    let node = |script: &str| {
        let mut node = Command::new("node");
        node.current_dir(PROJECT).arg(script).env("DATABASE_URL", url).env("S3_ORIGIN", &origin);
        node
    };
    let _server = Process::start(&mut node("server.js"))?;
    wait_until("the stand-in for S3", || TcpStream::connect(&s3).is_ok())?;

    let database = url.split(['@', '/']).nth(3).ok_or("the database has no address")?;
    let job = dir.path().join("report.toml");
    stopwatch::output(Command::new(&args.wasmcron).args(["build", PROJECT, "--out"]).arg(dir.path()))?;
    let grants = format!("allow.tcp = ['{database}']\nallow.http = ['{origin}']");
    fs::write(&job, format!("{grants}\nenv.DATABASE_URL = '{url}'\nenv.S3_ORIGIN = '{origin}'\n"))?;

    let hash = stopwatch::output(&mut node("native.js"))?;
    let in_sandbox = || -> Result<Value> {
        let printed = stopwatch::output(Command::new(&args.wasmcron).args(["try", "--json"]).arg(&job))?;
        let tried: Value = serde_json::from_str(&printed)?;
        if tried["result"] == hash.trim() {
            Ok(tried)
        } else {
            Err(format!("Node's file is {hash}, not {tried}").into())
        }
    };
    // This first run also compiles the handler.
    let tried = in_sandbox()?;
    let memory = tried["memory"].as_f64().unwrap_or_default() / 1e6;
    report.add("a report of 10,000 rows: fuel, memory", "", format!("{}, {memory:.0} MB", tried["fuel"]));

    let theirs = stopwatch::median(|_| stopwatch::output(&mut node("native.js")).map(drop))?;
    let ours = stopwatch::median(|_| in_sandbox().map(drop))?;
    let (ratio, of_cpu) = (ours.wall.div_duration_f64(theirs.wall), ours.cpu.div_duration_f64(theirs.cpu));
    report.add("that report on Node", "", theirs);
    let ours = format!("{ours}, so {ratio:.1}x, CPU {of_cpu:.1}x");
    report.add("that report in a sandbox", "", ours).target("10x", ratio <= 10.0);
    Ok(())
}
