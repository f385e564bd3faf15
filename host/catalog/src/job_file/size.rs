//! Sizes of memory. Every unit is a power of 1024, so `256mb`, `256M` and `256MiB` are the same.

const UNITS: [(&str, u64); 4] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];

pub(super) fn parse(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase().replace('_', "");
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit: u64 = match unit.trim().trim_end_matches('s') {
        "" | "b" | "byte" => 1,
        "k" | "kb" | "ki" | "kib" | "kilobyte" => 1 << 10,
        "m" | "mb" | "mi" | "mib" | "megabyte" => 1 << 20,
        "g" | "gb" | "gi" | "gib" | "gigabyte" => 1 << 30,
        _ => return None,
    };
    // Exact far beyond any size that is allowed; the cast saturates.
    number.parse::<f64>().ok().map(|number| (number * unit as f64).round() as u64)
}

/// In the largest unit that keeps the number whole.
pub(crate) fn format(bytes: u64) -> String {
    let (name, unit) = UNITS.into_iter().find(|&(_, unit)| bytes.is_multiple_of(unit)).unwrap_or(("B", 1));
    format!("{}{name}", bytes / unit)
}
