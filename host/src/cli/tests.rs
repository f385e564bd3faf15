//! The manual and the help texts say only what the command line takes, and leave none of it out.

use clap::{CommandFactory, Parser};
use wasmcron_test_kit::manual;

use super::Cli;

fn commands(command: &clap::Command) -> Vec<&clap::Command> {
    let below = command.get_subcommands().filter(|command| !command.is_hide_set()).flat_map(commands);
    std::iter::once(command).chain(below).collect()
}

#[test]
fn every_example_parses() {
    let mut lines: Vec<String> = manual::pages().iter().flat_map(manual::Page::shell_lines).collect();
    for help in commands(&Cli::command()).iter().filter_map(|command| command.get_after_help()) {
        let help = help.to_string();
        // An example is indented, and two blanks part it from its explanation.
        lines.extend(help.lines().filter_map(|line| Some(line.strip_prefix("  ")?.split("  ").next()?.to_owned())));
    }
    let examples: Vec<_> = lines.iter().filter_map(|line| manual::wasmcron_in(line)).collect();
    assert!(examples.len() > 70, "{}", examples.len());
    for words in examples {
        if let Err(error) = Cli::try_parse_from(&words) {
            assert!(!error.use_stderr(), "{words:?}: {error}");
        }
    }
}

#[test]
fn the_manual_names_every_flag() {
    let manual: String = manual::pages().into_iter().map(|page| page.text).collect();
    let words: Vec<&str> = manual.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
    for command in commands(&Cli::command()) {
        for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(|flag| flag.get_long()) {
            assert!(words.contains(&format!("--{flag}").as_str()), "{} --{flag}", command.get_name());
        }
    }
}
