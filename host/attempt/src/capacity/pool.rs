//! An amount that attempts take their shares of, a little at a time, and give back when they end.
//!
//! Attempts that wait for more keep what they have, so they could wait for each other for ever. Therefore a share
//! grows only while what is free would let it grow to its limit. Then the last share that grew can always go on, and
//! when its attempt ends, the one before it can.
//!
//! That rule alone would let a few large attempts shut out all others. So an eighth is a *reserve* for small shares,
//! of which no job gets more than it leaves. A share that outgrows it moves to the *main* part.
//!
//! No share enters the main part while one that is there waits, or half-grown shares would fill it. Nor does it enter
//! before a waiting share whose job holds less there, or a share with a large limit might never get its turn.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use wasmcron_model::Name;

use crate::uptime;

const RESERVE_ONE_IN: u64 = 8;
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Completes when a share has grown.
pub type Turn = oneshot::Receiver<()>;

pub struct FairPool {
    /// The size of the main part, which is the most that one share can be.
    largest: u64,
    warning: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    free_main: u64,
    free_reserve: u64,
    shares: FxHashMap<u64, Holding>,
    jobs: FxHashMap<Name, JobHolding>,
    /// The size that each waiting share asks for. The key is the share's id, so the oldest comes first.
    waiting: BTreeMap<u64, (u64, oneshot::Sender<()>)>,
    last_id: u64,
    next_warning: Duration,
}

#[derive(Clone)]
struct Holding {
    job: Name,
    size: u64,
    limit: u64,
    part: Part,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Reserve,
    Main,
}

#[derive(Clone, Copy, Default)]
struct JobHolding {
    reserve: u64,
    main: u64,
}

/// What one attempt holds. Dropping it gives all back.
pub struct Share {
    pool: Arc<FairPool>,
    id: u64,
}

impl FairPool {
    /// `warning` is logged now and then while attempts wait.
    pub fn new(size: u64, warning: String) -> Arc<FairPool> {
        let free_reserve = size / RESERVE_ONE_IN;
        let largest = size - free_reserve;
        Arc::new(FairPool {
            largest,
            warning,
            state: Mutex::new(State { free_main: largest, free_reserve, ..State::default() }),
        })
    }

    /// An empty share, which will never ask for more than `limit`.
    pub fn share(self: &Arc<FairPool>, job: &Name, limit: u64) -> Share {
        let mut state = self.state();
        state.last_id += 1;
        let id = state.last_id;
        state
            .shares
            .insert(id, Holding { job: job.clone(), size: 0, limit: limit.min(self.largest), part: Part::Reserve });
        Share { pool: self.clone(), id }
    }

    pub fn warn(&self) {
        let (next, now) = (&mut self.state().next_warning, uptime());
        if now >= *next {
            *next = now + WARN_EVERY;
            tracing::warn!("{}", self.warning);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Share {
    /// The most that the pool has for one share.
    pub fn largest(&self) -> u64 {
        self.pool.largest
    }

    /// Grows to `size`, or to [`Share::largest`] if that is less. Returns what to wait for if it cannot do so at once.
    pub fn grow_to(&mut self, size: u64) -> Option<Turn> {
        let (size, mut state) = (size.min(self.pool.largest), self.pool.state());
        if let Some(part) = state.part_for(self.id, size, None).filter(|_| state.waiting.is_empty()) {
            state.resize(self.id, size, part);
            return None;
        }
        let (grant, turn) = oneshot::channel();
        state.waiting.insert(self.id, (size, grant));
        state.serve();
        let is_waiting = state.waiting.contains_key(&self.id);
        drop(state);
        is_waiting.then(|| {
            self.pool.warn();
            turn
        })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        state.waiting.remove(&self.id);
        state.resize(self.id, 0, Part::Reserve);
        state.shares.remove(&self.id);
        state.serve();
    }
}

impl State {
    fn of_job(&self, id: u64) -> JobHolding {
        self.jobs.get(&self.shares[&id].job).copied().unwrap_or_default()
    }

    /// Where a share can have this size now. It may enter the main part if its job holds less there than `admits`.
    fn part_for(&self, id: u64, size: u64, admits: Option<u64>) -> Option<Part> {
        let share = &self.shares[&id];
        if share.part == Part::Main {
            return (self.free_main + share.size >= share.limit).then_some(Part::Main);
        }
        let growth = size.saturating_sub(share.size);
        let is_fair = |left: u64| growth == 0 || self.of_job(id).reserve + growth <= left;
        if self.free_reserve.checked_sub(growth).is_some_and(is_fair) {
            return Some(Part::Reserve);
        }
        let is_admitted = || admits.is_none_or(|admits| self.of_job(id).main < admits);
        (self.free_main >= share.limit && is_admitted()).then_some(Part::Main)
    }

    fn resize(&mut self, id: u64, size: u64, part: Part) {
        let Some(share) = self.shares.get_mut(&id) else { return };
        let job = self.jobs.entry(share.job.clone()).or_default();
        let mut parts = [(&mut self.free_reserve, &mut job.reserve), (&mut self.free_main, &mut job.main)];
        let (free, held) = &mut parts[share.part as usize];
        (**free, **held) = (**free + share.size, **held - share.size);
        let (free, held) = &mut parts[part as usize];
        (**free, **held) = (**free - size, **held + size);
        (share.size, share.part) = (size, part);
        if job.reserve + job.main == 0 {
            self.jobs.remove(&share.job);
        }
    }

    /// Lets those grow that can, first those whose job holds least.
    fn serve(&mut self) {
        loop {
            let admits = self.waiting.keys().map(|id| match self.shares[id].part {
                Part::Main => 0,
                Part::Reserve => self.of_job(*id).main + 1,
            });
            let admits = admits.min();
            let able =
                self.waiting.iter().filter_map(|(id, (size, _))| Some((*id, self.part_for(*id, *size, admits)?)));
            let held_by_job = |(id, _): &(u64, Part)| {
                let JobHolding { reserve, main } = self.of_job(*id);
                reserve + main
            };
            let Some((id, part)) = able.min_by_key(held_by_job) else { return };
            if let Some((size, grant)) = self.waiting.remove(&id) {
                self.resize(id, size, part);
                let _ = grant.send(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(size: u64) -> Arc<FairPool> {
        FairPool::new(size, String::new())
    }

    #[test]
    fn shares_never_exceed_the_pool_and_all_reach_their_size_in_the_end() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let pool = pool(800);
            // Each has its share, the size that it has, the size that it waits for, and the size at which it ends.
            let attempt = |_| {
                let (job, limit) = (Name::from(random.u8(..3).to_string()), random.u64(1..=700));
                (pool.share(&job, limit), 0, None::<(u64, Turn)>, random.u64(1..=limit))
            };
            let mut attempts: Vec<_> = (0..30).map(attempt).collect();
            while !attempts.is_empty() {
                for (_, size, wanted, _) in &mut attempts {
                    *size = wanted.take_if(|(_, turn)| turn.try_recv().is_ok()).map_or(*size, |(size, _)| size);
                }
                assert!(attempts.iter().map(|(_, size, ..)| size).sum::<u64>() <= 800, "seed {seed}");
                let running = (0..attempts.len()).filter(|index| attempts[*index].2.is_none());
                let index =
                    random.choice(running.collect::<Vec<_>>()).unwrap_or_else(|| panic!("seed {seed} is stuck"));
                let (share, size, wanted, last) = &mut attempts[index];
                if size == last {
                    attempts.swap_remove(index);
                    continue;
                }
                let next = random.u64(*size + 1..=*last);
                match share.grow_to(next) {
                    None => *size = next,
                    Some(turn) => *wanted = Some((next, turn)),
                }
            }
            let state = pool.state();
            assert_eq!((state.free_main, state.free_reserve, state.jobs.len(), state.shares.len()), (700, 100, 0, 0));
        }
    }

    #[test]
    fn a_share_with_a_large_limit_is_not_overtaken_for_ever() {
        let (pool, hog) = (pool(800), Name::from("hog"));
        let mut hogs: Vec<_> = (0..20).map(|_| pool.share(&hog, 100)).collect();
        let mut turns: Vec<_> = hogs.iter_mut().filter_map(|share| share.grow_to(100)).collect();
        let mut large = pool.share(&Name::from("other"), 600);
        let mut turn = large.grow_to(90).unwrap();

        hogs.drain(..6);

        assert!(turn.try_recv().is_ok());
        assert_eq!(turns.iter_mut().filter_map(|turn| turn.try_recv().ok()).count(), 5, "the others follow");
    }

    #[test]
    fn a_job_that_wants_everything_leaves_room_for_small_shares_and_goes_last() {
        let (pool, hog, other) = (pool(800), Name::from("hog"), Name::from("other"));
        let mut hogs: Vec<_> = (0..100).map(|_| pool.share(&hog, 100)).collect();
        let mut turns: Vec<_> = hogs.iter_mut().filter_map(|share| share.grow_to(10)).collect();
        assert_eq!(turns.len(), 100 - 5 - 61, "half of the reserve, and the main part but for one limit");

        let (mut small, mut large) = (pool.share(&other, 100), pool.share(&other, 100));
        assert!(small.grow_to(20).is_none());
        let mut turn = large.grow_to(90).unwrap();
        hogs.remove(10);
        assert!(turn.try_recv().is_ok());
        assert!(turns.iter_mut().all(|turn| turn.try_recv().is_err()));
    }
}
