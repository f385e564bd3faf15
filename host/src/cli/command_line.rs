//! Takes secrets out of the process's command line, which every user of the machine can read.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use clap::CommandFactory;
use wasmcron_store::StoreUrl;

use super::Cli;

/// Overwrites the values of the flags whose variables `--help` hides too. Call it once the arguments are parsed.
pub fn hide_secrets() -> Option<()> {
    let cli = Cli::command();
    let flags = cli.get_subcommands().chain([&cli]).flat_map(clap::Command::get_arguments);
    let secret_flags: Vec<_> =
        flags.filter(|flag| flag.is_hide_env_values_set()).filter_map(clap::Arg::get_long).collect();

    let original = fs::read("/proc/self/cmdline").ok()?;
    let hidden = hide(original.clone(), &secret_flags);
    if hidden == original {
        return Some(());
    }
    // The 48th field is the address of the arguments. The second is the program's name, which may hold blanks.
    let status = fs::read_to_string("/proc/self/stat").ok()?;
    let address = status.rsplit_once(") ")?.1.split(' ').nth(48 - 3)?.parse().ok()?;
    File::options().write(true).open("/proc/self/mem").ok()?.write_all_at(&hidden, address).ok()
}

/// Each argument ends in a zero byte.
fn hide(mut arguments: Vec<u8>, secret_flags: &[&str]) -> Vec<u8> {
    let find = |text: &[u8]| secret_flags.iter().find(|flag| text.strip_prefix(b"--") == Some(flag.as_bytes()));
    let mut previous = None;
    for argument in arguments.split_mut(|byte| *byte == 0) {
        let (flag, value) = match (previous.take(), argument.iter().position(|byte| *byte == b'=')) {
            (Some(flag), _) => (Some(flag), argument),
            (None, Some(at)) => (find(&argument[..at]), &mut argument[at + 1..]),
            (None, None) => {
                previous = find(argument);
                continue;
            }
        };
        if flag.is_some_and(|flag| *flag != "store" || !is_harmless_store(value)) {
            value.fill(b'*');
        }
    }
    arguments
}

fn is_harmless_store(url: &[u8]) -> bool {
    String::from_utf8_lossy(url).parse().is_ok_and(|url: StoreUrl| url.to_string() == url.expose())
}

#[cfg(test)]
mod tests {
    use super::hide;

    #[test]
    fn only_secrets_are_overwritten() {
        for (given, shown) in [
            ("run --token a=b --name x --token-file f", "run --token *** --name x --token-file f"),
            ("--token=abc run --label a=b", "--token=*** run --label a=b"),
            ("jobs --store redis://:p@h", "jobs --store ************"),
            ("jobs --store=sqlite://a.db", "jobs --store=sqlite://a.db"),
        ] {
            assert_eq!(hide(given.replace(' ', "\0").into(), &["token", "store"]), shown.replace(' ', "\0").as_bytes());
        }
    }
}
