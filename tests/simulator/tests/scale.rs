//! What a run costs the store as a fleet grows. `--nocapture` prints the figures.

use wasmcron_simulator::{Checked, HostSettings, Job, World, secs};

const JOBS_PER_HOST: usize = 2;

/// Requests and writes for each run, where every job fires each second and every host holds them all.
fn cost(hosts: usize) -> Checked<(f64, f64)> {
    let jobs: Vec<Job> = (0..hosts * JOBS_PER_HOST).map(|job| Job::new(&format!("job-{job}"), "@every 1s")).collect();
    let mut world = World::new(1);
    for _ in 0..hosts {
        world.add_host(HostSettings { lease: secs(15), ..HostSettings::default() }, &jobs);
    }
    world.run_for(secs(3))?;
    let tally = |world: &World| [world.requests(), world.writes(), world.starts().len() as u64];
    let before = tally(&world);
    world.run_for(secs(3))?;
    let [requests, writes, runs] = std::array::from_fn(|at| (tally(&world)[at] - before[at]) as f64);
    assert!((runs / (jobs.len() * 3) as f64 - 1.0).abs() < 0.05, "{runs} runs on {hosts} hosts");
    println!("{hosts} hosts: {:.2} requests and {:.2} writes for each run", requests / runs, writes / runs);
    Ok((requests / runs, writes / runs))
}

#[test]
fn a_run_costs_the_same_on_2_20_and_200_hosts() -> Checked {
    for hosts in [2, 20, 200] {
        let (requests, writes) = cost(hosts)?;
        // A host's eight polls a second, shared by its runs, and at most a commit for each write.
        let most = 8.0 / JOBS_PER_HOST as f64 + 2.0;
        assert!(requests <= most * 1.02 && (writes - 2.0).abs() < 0.05, "{hosts} hosts: {requests} and {writes}");
    }
    Ok(())
}
