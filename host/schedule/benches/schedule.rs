//! What parsing and asking cost: `cargo bench -p wasmcron-schedule`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use wasmcron_model::Time;
use wasmcron_schedule::{Options, Schedule};

const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// The time of one call, in the fastest of many rounds: the one that the machine disturbed least.
fn time<T>(call: impl Fn() -> T) -> Duration {
    const CALLS: u32 = 100;
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| drop(black_box(call())));
        start.elapsed() / CALLS
    };
    (0..50).map(round).min().unwrap_or_default()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let now: Time = "2027-06-29T22:58:57Z".parse()?;
    println!("{:40}{:>12}{:>12}{:>12}{:>12}", "schedule", "parse", "next slot", "count one", "count year");
    for text in [
        "* * * * * *",
        "TZ=America/New_York * * * * * *",
        "TZ=Europe/Athens 0 9 * * mon-fri",
        "30 22-2 LW * 5#2",
        "@every 100ms",
    ] {
        let parse = || Schedule::parse(black_box(text), Options::default());
        let schedule = parse()?;
        let next = schedule.next_after(now).ok_or("the schedule has ended")?;
        println!(
            "{text:40}{:>12.1?}{:>12.1?}{:>12.1?}{:>12.1?}",
            time(parse),
            time(|| schedule.next_after(black_box(now))),
            time(|| schedule.slots(black_box(now), next)),
            time(|| schedule.slots(black_box(now), now + YEAR)),
        );
    }
    Ok(())
}
