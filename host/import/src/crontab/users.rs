//! Whether the word after a line's schedule is a user or a program. Only the file's place told cron.

use super::line::take_word;
use super::shell::{base, is_in, is_prelude, is_wrapper};

/// Accounts that distributions, packages and images create.
const ACCOUNTS: &str = "root nobody daemon www-data www wwwrun apache nginx http httpd postgres mysql mongodb redis \
    backup list news munin nagios zabbix cacti librenms amavis clamav asterisk mailman smmsp tomcat jenkins git ubuntu \
    debian centos ec2-user vagrant pi admin deploy app application webapp web user abc bitnami";
/// Programs that people call without a path.
const PROGRAMS: &str = "echo printf date cat cp mv rm ln ls mkdir touch chmod chown find grep sed awk tar gzip zip \
    rsync rclone scp ssh curl wget docker docker-compose podman kubectl systemctl service journalctl logrotate logger \
    mail make npm npx yarn pnpm deno bun go cargo pip pipenv poetry uv conda composer rake rails wp drush aws gcloud \
    certbot restic borg pg_dump psql mysqldump sqlite3 apt apt-get yum dnf kill killall pkill reboot shutdown screen \
    tmux xargs truncate du df sync open";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Program,
    /// A plain name that could be either.
    Unclear,
    /// A plain name with the start of a command after it.
    LikelyUser,
    /// A usual account with a command after it.
    Account,
}

/// What the first word of `text` is.
pub fn first_word(mut text: &str) -> Word {
    let (first, second) = (take_word(&mut text), take_word(&mut text));
    let is_argument = second.is_empty() || second.starts_with(['-', '>', '<', '|', '&', ';', '#', '2']);
    let is_script = |word: &str| [".sh", ".py", ".pl", ".rb", ".php"].iter().any(|end| word.ends_with(end));
    let starts_a_command =
        is_known(base(second)) || second.contains("bin/") || second.starts_with('(') || is_script(second);
    // Outside these two, the names of accounts are also those of people's own programs.
    let is_sure = is_in("root www-data", first) || starts_a_command || second.contains(['/', '=']);
    match first {
        _ if is_in(ACCOUNTS, first) && is_sure && (first == "root" || !is_argument) => Word::Account,
        _ if !is_name(first) || is_known(first) || is_script(first) || is_argument => Word::Program,
        _ if starts_a_command => Word::LikelyUser,
        _ => Word::Unclear,
    }
}

/// Whether a system crontab could name this user.
pub fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c))
        && !is_prelude(word)
}

pub fn is_known(program: &str) -> bool {
    is_prelude(program) || is_wrapper(program) || is_in(PROGRAMS, program)
}
