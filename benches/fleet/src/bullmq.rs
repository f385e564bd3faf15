//! The peer: BullMQ's workers, through `benches/bullmq/peer.js`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wasmcron_model::Time;

use crate::process::Process;
use crate::server::Server;
use crate::{Args, Result, SECOND, now, sleep_until, whole_second};

pub fn takes_part(args: &Args, store: &str) -> bool {
    !args.alone && ["redis", "postgres"].contains(&store)
}

/// The lags of the runs that two workers start in `measured` seconds. `repeat` is `pattern` or `every`.
pub fn lags(store: &str, jobs: u32, repeat: &str, warm_up: u32, measured: u32) -> Result<Vec<Duration>> {
    let server = Server::start(store)?;
    finish(peer(&server, &["schedule", &jobs.to_string(), repeat])?)?;
    let mut workers = [peer(&server, &["work"])?, peer(&server, &["work"])?];
    let from = whole_second(now()) + SECOND * (warm_up + 1);
    let window = from..from + SECOND * measured;
    sleep_until(window.end);
    workers.iter_mut().for_each(|worker| drop(worker.child.stdin.take()));
    let mut lags = Vec::new();
    for worker in &mut workers {
        for line in output(worker)?.lines() {
            let times = line?.split(' ').map(|micros| micros.parse().map(Time::from_micros)).collect();
            if let Ok::<Vec<Time>, _>(times) = times
                && let [slot, start] = times[..]
                && window.contains(&start)
            {
                lags.push(start.since(slot));
            }
        }
    }
    Ok(lags)
}

/// From killing the worker that has a job until the other one takes it.
pub fn takeover(store: &str) -> Result<Duration> {
    let server = Server::start(store)?;
    finish(peer(&server, &["add"])?)?;
    let has_taken = |worker: &mut Process| -> Result<()> {
        output(worker)?.lines().next().ok_or("a worker of BullMQ has ended")??;
        Ok(())
    };
    let mut first = peer(&server, &["hold"])?;
    has_taken(&mut first)?;
    let mut second = peer(&server, &["hold"])?;
    std::thread::sleep(SECOND * 2);
    drop(first);
    let killed = Instant::now();
    has_taken(&mut second).map(|()| killed.elapsed())
}

fn peer(server: &Server, args: &[&str]) -> Result<Process> {
    let mut node = Command::new("node");
    node.arg("benches/bullmq/peer.js").args(&args[..1]).arg(&server.url).args(&args[1..]);
    Process::start(node.stdin(Stdio::piped()).stdout(Stdio::piped()))
}

fn output(peer: &mut Process) -> Result<impl BufRead> {
    Ok(BufReader::new(peer.child.stdout.as_mut().ok_or("a worker has no output")?))
}

fn finish(mut peer: Process) -> Result<()> {
    if peer.child.wait()?.success() { Ok(()) } else { Err("BullMQ could not be set up".into()) }
}
