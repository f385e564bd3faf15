//! `wasmcron completions` and `wasmcron man`: the command line, described to shells and to `man`.

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Failure, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron completions bash > ~/.local/share/bash-completion/completions/wasmcron
  wasmcron completions fish > ~/.config/fish/completions/wasmcron.fish")]
pub struct Completions {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron man --out ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write wasmcron.1, and a page for each command
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn completions(args: Completions) -> Result<(), Failure> {
    // The generator panics if it cannot write, as when its reader has left.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "wasmcron", &mut script);
    output::write(|out| out.write_all(&script)).map(drop)
}

pub fn man(Man { out }: Man) -> Result<(), Failure> {
    fs::create_dir_all(&out)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &out))
        .map_err(|error| Failure::Usage(format!("cannot write to {}: {error}", out.display())))
}
