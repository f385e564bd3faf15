//! The cases in `vectors.jsonl`: each is a kind of schedule that some cron library once got wrong.
//! Their slots were computed by brute force; `checked` names the libraries that agree.

use serde::Deserialize;
use wasmcron_model::Time;
use wasmcron_schedule::{Dialect, Options, Schedule, Slots};

#[derive(Deserialize)]
struct Vector {
    id: String,
    expr: String,
    dialect: Dialect,
    tz: String,
    after: Time,
    #[serde(default)]
    next: Vec<Time>,
    #[serde(default)]
    error: bool,
    why: String,
}

#[test]
fn every_vector_holds() {
    for line in include_str!("vectors.jsonl").lines() {
        let Vector { id, expr, dialect, tz, after, next, error, why } = serde_json::from_str(line).unwrap();
        let parsed = Schedule::parse(&expr, Options { timezone: Some(&tz), dialect, ..Options::default() });
        assert_eq!(parsed.is_err(), error, "{id}: {why}: {parsed:?}");
        let Ok(schedule) = parsed else { continue };

        let coming = std::iter::successors(schedule.next_after(after), |&slot| schedule.next_after(slot));
        assert_eq!(coming.take(next.len()).collect::<Vec<_>>(), next, "{id}: {why}");
        let all = Slots { first: next[0], last: next[next.len() - 1], count: next.len() as u64 };
        assert_eq!(schedule.slots(after, all.last), Some(all), "{id}: {why}");
    }
}
