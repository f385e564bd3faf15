//! The table in `docs/limits.md`. Tests take their values from it, so it cannot drift from the code.

use crate::manual;

/// Each row's name and value.
pub fn rows() -> Vec<(String, usize)> {
    let page = manual::page("docs/limits.md");
    let rows = page.text.lines().filter(|line| line.starts_with('|')).skip(2);
    let cells = rows.map(|row| row.split('|').map(str::trim).collect::<Vec<_>>());
    cells.map(|cells| (cells[2].to_owned(), quantity(cells[3]))).collect()
}

/// A size is in bytes, and any other quantity in the unit that the table gives.
#[track_caller]
pub fn limit(name: &str) -> usize {
    let Some((_, value)) = rows().into_iter().find(|(row, _)| row == name) else {
        panic!("docs/limits.md has no row {name:?}")
    };
    value
}

fn quantity(cell: &str) -> usize {
    let (number, unit) = cell.split_once(' ').unwrap_or((cell, ""));
    let number: usize = match number.strip_prefix("10^") {
        Some(power) => 10_usize.pow(power.parse().unwrap()),
        None => number.replace([',', '±'], "").parse().unwrap_or_else(|_| panic!("{cell:?} is no quantity")),
    };
    ["KiB", "MiB", "GiB"].iter().zip([10, 20, 30]).find(|(name, _)| **name == unit).map_or(number, |(_, n)| number << n)
}
