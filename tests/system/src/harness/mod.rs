//! Real hosts on a real store, and the means to hurt them.

mod artifacts;
mod backend;
mod certificates;
mod cli;
pub mod clients;
mod fleet;
mod jobs;
mod journal;
mod lasting;
mod networked;
mod process;
mod proxy;
mod turns;
mod wait;
pub mod web;

pub use artifacts::{Guest, built, faketime, repository, wasmcron};
pub use backend::{Backend, Cut};
pub use certificates::{Certificates, ELSEWHERE};
pub use cli::{Attempt, Cli, Run};
pub use fleet::{Fleet, GRACE, Host, LEASE};
pub use jobs::Jobs;
pub use journal::{Journal, Record};
pub use lasting::start_lasting;
pub use networked::{Distant, Networked, Server};
pub use process::{Process, free_port};
pub use proxy::Proxy;
pub use turns::Company;
pub use wait::{MILLISECOND, SECOND, now, wait_for, wait_till, wait_until};

/// Runs one case on a fresh fleet.
pub fn run<B: Backend>(company: Company, case: fn(&mut Fleet)) {
    let _turn = company.wait_for_turn();
    let mut fleet = Fleet::new::<B>();
    case(&mut fleet);
    fleet.assert_sound();
}
