//! Times programs that run to their end.

use std::fmt;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::Result;

const ROUNDS: usize = 5;
/// The unit of the times in `/proc`, on every Linux.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Took {
    pub wall: Duration,
    /// Of the programs and all that they started. It changes less than the wall's time on a busy machine.
    pub cpu: Duration,
}

impl fmt::Display for Took {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2?}, CPU {:.2?}", self.wall, self.cpu)
    }
}

pub fn once(work: impl FnOnce() -> Result<()>) -> Result<Took> {
    let (began, cpu) = (Instant::now(), cpu_of_children()?);
    work()?;
    Ok(Took { wall: began.elapsed(), cpu: cpu_of_children()? - cpu })
}

/// `work` gets the round's number.
pub fn median(mut work: impl FnMut(usize) -> Result<()>) -> Result<Took> {
    let rounds = (0..ROUNDS).map(|round| once(|| work(round))).collect::<Result<Vec<_>>>()?;
    let middle = |time: fn(&Took) -> Duration| {
        let mut times: Vec<_> = rounds.iter().map(time).collect();
        *times.select_nth_unstable(ROUNDS / 2).1
    };
    Ok(Took { wall: middle(|took| took.wall), cpu: middle(|took| took.cpu) })
}

/// What the program printed, if it succeeded.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    if !output.status.success() {
        let said = [output.stdout, output.stderr].concat();
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&said)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Fields 16 and 17, which count the children that have ended. The third is the first after the name.
fn cpu_of_children() -> Result<Duration> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    Ok(TICK * fields.skip(16 - 3).take(2).map(str::parse::<u32>).sum::<std::result::Result<u32, _>>()?)
}
