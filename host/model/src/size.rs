//! Sizes as people write them. Every unit is a power of 1024, so `256mb`, `256M` and `256MiB` are the same.

use std::fmt;

const UNITS: [(&str, u64); 3] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Size {
    pub fn of(bytes: usize) -> Size {
        Size(bytes as u64)
    }

    pub fn parse(text: &str) -> Option<Size> {
        let text = text.to_ascii_lowercase().replace('_', "");
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let unit: u64 = match unit.trim() {
            "" | "b" | "byte" | "bytes" => 1,
            "k" | "kb" | "ki" | "kib" | "kilobyte" | "kilobytes" => 1 << 10,
            "m" | "mb" | "mi" | "mib" | "megabyte" | "megabytes" => 1 << 20,
            "g" | "gb" | "gi" | "gib" | "gigabyte" | "gigabytes" => 1 << 30,
            _ => return None,
        };
        // Exact far beyond any size that is allowed; the cast saturates.
        number.parse::<f64>().ok().map(|number| Size((number * unit as f64).round() as u64))
    }
}

/// The one canonical spelling: in the largest unit that keeps the number whole.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |&(_, unit): &(&str, u64)| self.0 >= unit && self.0.is_multiple_of(unit);
        let (name, unit) = UNITS.into_iter().find(fits).unwrap_or(("B", 1));
        write!(f, "{}{name}", self.0 / unit)
    }
}
