//! Aligned columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use wasmcron_model::text::printable;

use super::{Failure, output};

const GAP: usize = 2;

/// Prints a header and its rows. No column is cut: only [`clip`] does that.
pub fn print<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<(), Failure> {
    let clean = |row: [String; N]| row.map(|cell| printable(&cell).replace('\t', " "));
    let rows: Vec<[String; N]> = std::iter::once(header.map(str::to_owned)).chain(rows).map(clean).collect();
    let widths: [usize; N] = std::array::from_fn(|i| rows.iter().map(|row| row[i].width()).max().unwrap_or(0));
    let mut line = String::new();
    output::write(|out| {
        for row in &rows {
            line.clear();
            for (cell, width) in row.iter().zip(widths).filter(|(_, width)| *width > 0) {
                line.push_str(cell);
                line.extend(std::iter::repeat_n(' ', width - cell.width() + GAP));
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    })
    .map(drop)
}

/// As [`print`], but each of the `sparse` columns is left out if no row has it, and else has dashes for its empty cells.
pub fn print_sparse<const N: usize>(
    mut header: [&str; N],
    sparse: &[&str],
    mut rows: Vec<[String; N]>,
) -> Result<(), Failure> {
    for (column, title) in header.iter_mut().enumerate().filter(|(_, title)| sparse.contains(&&***title)) {
        if rows.iter().all(|row| row[column].is_empty()) {
            *title = "";
        } else {
            rows.iter_mut().filter(|row| row[column].is_empty()).for_each(|row| row[column].push('-'));
        }
    }
    print(header, rows)
}

/// At most `width` columns of the text, as a terminal would show it.
pub fn clip(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(1);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_columns() {
        assert_eq!([clip("short", 5), clip("longer", 5), clip("日本語", 5)], ["short", "long…", "日本…"]);
    }
}
