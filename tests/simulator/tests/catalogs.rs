//! What a changed job costs the store as the hosts hold more jobs. `--nocapture` prints the figures.

use wasmcron_model::{Kind, Record, Scan};
use wasmcron_simulator::{Checked, HostSettings, Job, World, secs};

fn catalog_records(world: &World) -> Vec<Record> {
    world.memory().scan(&Scan::Prefix { kind: Kind::Catalog, prefix: String::new(), after: None, limit: u32::MAX })
}

/// The requests of two hosts while one of them takes a new revision, and the catalog records that this rewrites.
fn cost(jobs: usize) -> Checked<(u64, usize)> {
    let jobs: Vec<Job> = (0..jobs).map(|job| Job::new(&format!("job-{job}"), "")).collect();
    let mut world = World::new(1);
    for _ in 0..2 {
        world.add_host(HostSettings::default(), &jobs);
    }
    world.run_for(secs(3))?;
    let (requests, before) = (world.requests(), catalog_records(&world));
    world.deploy(0, &jobs[3].clone().with_revision("new"));
    world.run_for(secs(1))?;
    let rewritten: Vec<Record> = catalog_records(&world).into_iter().filter(|it| !before.contains(it)).collect();
    let (requests, bytes) = (world.requests() - requests, rewritten.iter().map(|it| it.body.len()).sum::<usize>());
    println!("{} jobs: {requests} requests, and {bytes} bytes of catalog", jobs.len());
    Ok((requests, rewritten.len()))
}

#[test]
fn a_changed_job_rewrites_the_root_and_one_page_of_a_catalog() -> Checked {
    let (few, many) = (cost(10)?, cost(2_000)?);
    assert_eq!((few.1, many.1), (2, 2));
    // Either host may fit one more poll into the second.
    assert!(many.0 <= few.0 + 2, "{few:?} and {many:?}");
    Ok(())
}
