//! A job that runs a fixed delay after its last run has ended.

use wasmcron_model::Run;
use wasmcron_protocol::Route;

use super::*;

fn job(route: Route) -> Job {
    let handler = Handler { step: ms(700), ..Handler::QUICK };
    Job::new("poll", "@delay 2s").with_handler(handler).with_policy(|policy| policy.route = route)
}

#[test]
fn each_run_starts_a_delay_after_the_last_wherever_that_ran() -> Checked {
    for route in Route::ALL {
        let mut world = fleet(1, &[job(*route)]);
        world.run_for(secs(60))?;
        let mut runs = world.history("poll");
        runs.sort_by_key(|run| run.slot);
        let rest = |pair: &[Run]| Some(pair[1].attempts.first()?.started.since(pair[0].ended?));
        let rests = Vec::from_iter(runs.windows(2).filter_map(rest));
        // Another host learns of its invitation with its next poll.
        assert!(rests.len() > 15 && rests.iter().all(|rest| (secs(2)..ms(2_200)).contains(rest)), "{route}: {rests:?}");
    }
    Ok(())
}

#[test]
fn the_delay_goes_on_whichever_write_the_hosts_die_after() -> Checked {
    let jobs = [job(Route::Spread)];
    for writes in 1..=12 {
        let mut world = fleet(writes, &jobs);
        run_until(&mut world, ms(1), |world| world.writes() >= writes)?;
        outage(&mut world, secs(3 * writes))?;
        let restarted = world.time();
        world.run_for(secs(15))?;
        assert!(slots_started(&world, "poll").last() > Some(&(restarted + secs(11))), "after write {writes}");
        world.settle(&jobs)?;
    }
    Ok(())
}
