//! Once `pause --all` has returned, no attempt starts until someone resumes.

use wasmcron_protocol::Start;

use crate::Checked;
use crate::violation::ensure;

#[derive(Default)]
pub(crate) struct Brakes {
    /// How many commands to resume have begun.
    pub resumes: u64,
    /// Of those, how many may still land.
    unsettled: u64,
    is_confirmed: bool,
    pub was_ever_paused: bool,
}

impl Brakes {
    pub fn resuming(&mut self) {
        (self.resumes, self.unsettled, self.is_confirmed) = (self.resumes + 1, self.unsettled + 1, false);
    }

    pub fn resumed(&mut self, is_settled: bool) {
        (self.resumes, self.unsettled) = (self.resumes + 1, self.unsettled - u64::from(is_settled));
    }

    /// `resumes` is the count from when the pause began.
    pub fn confirmed(&mut self, resumes: u64) {
        self.is_confirmed |= resumes == self.resumes && self.unsettled == 0;
    }

    pub fn store_lost_writes(&mut self) {
        (self.resumes, self.is_confirmed) = (self.resumes + 1, false);
    }

    pub fn started(&self, start: &Start) -> Checked {
        ensure!(Commands, !self.is_confirmed, "{} started {}, though all jobs are held", start.host, start.run);
        Ok(())
    }
}
