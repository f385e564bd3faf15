//! What was probably meant by an unknown key.

use wasmcron_model::text::clip;

use crate::keys::KEYS;

/// Words that other schedulers use, and a header that is not a key.
const ALIASES: &[(&str, &str)] = &[
    ("cron", "schedule"),
    ("every", "schedule"),
    ("interval", "schedule"),
    ("tz", "timezone"),
    ("zone", "timezone"),
    ("arguments", "args"),
    ("environment", "env"),
    ("retry", "retries"),
    ("max_retries", "retries"),
    ("depends_on", "after"),
    ("needs", "after"),
    ("rate_limit", "rate"),
    ("wasm", "handler"),
    ("cmd", "command"),
    ("cwd", "workdir"),
    ("query", "sql.statement"),
    ("job", "[[job]]"),
];

/// The key that is closest to `name`, or to `leaf`, its last part, in case it is only in the wrong table.
pub(super) fn nearest(name: &str, leaf: &str) -> Option<&'static str> {
    let (name, leaf) = (clip(name).to_lowercase(), clip(leaf).to_lowercase());
    let known = KEYS.iter().map(|key| key.name);
    let spellings = known.flat_map(|key| match key.split_once('.') {
        Some((table, last)) => [(key, key), (last, key), (table, table)],
        None => [(key, key); 3],
    });
    let scored = spellings.chain(ALIASES.iter().copied()).filter_map(|(spelling, key)| {
        let allowed = (spelling.len() / 3).max(1);
        let close = [&name, &leaf].into_iter().filter(|typed| typed.len().abs_diff(spelling.len()) <= allowed);
        let distance = close.map(|typed| strsim::osa_distance(typed, spelling)).min()?;
        (distance <= allowed).then_some((distance, key))
    });
    scored.min_by_key(|&(distance, _)| distance).map(|(_, key)| key)
}

/// The keys that `table` may hold.
pub(super) fn siblings(table: Option<&str>) -> String {
    let names = KEYS.iter().filter_map(|key| match (table, key.name.split_once('.')) {
        (None, None) => Some(key.name),
        (None, Some((parent, _))) => Some(parent),
        (Some(table), Some((parent, leaf))) if table == parent => Some(leaf),
        (Some(_), _) => None,
    });
    let mut names: Vec<&str> = names.collect();
    names.dedup();
    names.join(", ")
}
