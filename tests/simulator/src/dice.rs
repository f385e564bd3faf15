//! The only source of chance.

use std::time::Duration;

pub(crate) struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(fastrand::Rng::with_seed(seed))
    }

    pub fn token(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        chance > 0 && self.0.u32(..100) < chance
    }

    pub fn index(&mut self, len: usize) -> usize {
        self.0.u32(..len as u32) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())].clone()
    }

    pub fn between(&mut self, least: Duration, most: Duration) -> Duration {
        Duration::from_micros(self.0.u64(least.as_micros() as u64..=most.as_micros() as u64))
    }

    pub fn up_to(&mut self, most: Duration) -> Duration {
        self.between(Duration::ZERO, most)
    }
}
