//! Asking before a command does what cannot be undone.

use std::io::{self, IsTerminal, Write};

use wasmcron_model::text::printable;

use super::Failure;

/// `consequence` says what the command would do. Away from a terminal nobody can answer, so the command needs `--yes`.
pub fn confirm(consequence: &str) -> Result<(), Failure> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Err(Failure::Usage(format!("{consequence}; add --yes to go ahead")));
    }
    let mut answer = String::new();
    write!(io::stderr(), "{}.\nGo ahead? [y/N] ", printable(consequence))
        .and_then(|()| io::stdin().read_line(&mut answer))
        .map_err(|error| Failure::Failed(format!("cannot ask on the terminal: {error}")))?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::Usage("nothing was done, since the answer was not yes".to_owned())),
    }
}
