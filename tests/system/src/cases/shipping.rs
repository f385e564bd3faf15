//! Jobs that reach the hosts through the store.

use wasmcron_model::Kind;

use crate::harness::{Fleet, Guest, Host};

/// With a custom section of 40 MB that does not compress.
fn large(mut handler: Vec<u8>) -> Vec<u8> {
    let size: usize = 40_000_000;
    let length = [0, 7, 14, 21].map(|shift| (size >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 });
    let mut block = vec![0; 1_000_003];
    fastrand::Rng::with_seed(1).fill(&mut block);
    handler.extend([&[0][..], &length, b"\x03pad", &block.repeat(40)[..size - 4]].concat());
    handler
}

fn chunks(fleet: &Fleet) -> u64 {
    let (url, namespace) = (fleet.store.url().parse().unwrap(), fleet.cli.namespace.clone());
    let options = wasmcron_store::Options { url, namespace, create: false, timeout: crate::harness::SECOND * 20 };
    let count = async { wasmcron_store::open(&options).await?.count(Kind::Chunk, "").await };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(count).unwrap()
}

pub fn a_large_handler_is_deployed_rolled_back_and_collected(fleet: &mut Fleet) {
    let (source, out) = (fleet.other_jobs("source"), fleet.jobs.path().with_file_name("out"));
    fleet.jobs.probe("local", "", "");
    fleet.start(&["plain"]);
    fleet.start_host(Host { flags: &["--deployed", "--allow-dir", out.to_str().unwrap()], ..Host::named("a") });
    source.put("job.toml", format!("args = ['append:start']\nallow.dirs = '{}::/out'", out.display()));
    let path = source.path().join("job.wasm");
    let tag_after = |command: &[&str]| {
        let done: serde_json::Value = fleet.cli.json(command);
        let revision = &done.get(0).unwrap_or(&done)["revision"];
        fleet.cli.wait_for_job("job", |row| row["revision"] == *revision && row["hosts"] == serde_json::json!(["a"]));
        fleet.cli.text(&["trigger", "job", "--wait"]);
        fleet.journal("job").all().pop().unwrap().tag
    };

    source.put("job.wasm", Guest::Probe.bytes());
    assert_eq!(tag_after(&["deploy", path.to_str().unwrap()]), "original");
    let before = chunks(fleet);
    source.put("job.wasm", large(Guest::SecondProbe.bytes()));
    assert_eq!(tag_after(&["deploy", path.to_str().unwrap()]), "second");
    assert!(chunks(fleet) > before + 150);
    assert_eq!(tag_after(&["rollback", "job"]), "original");
    assert_eq!(chunks(fleet), before);

    fleet.cli.text(&["undeploy", "job"]);
    fleet.cli.wait_for_job("job", |row| row["state"] == "no-host");
    assert_eq!((chunks(fleet), fleet.cli.runs("job").len()), (0, 3));
}
