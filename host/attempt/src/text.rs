//! Makes a handler's text safe for a terminal and a store.

use crate::bounds::ERROR_BYTES;

/// Control characters other than tabs are spelled out, as in `\u{1b}`.
pub fn printable(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(|c| {
        let escaped = (c.is_control() && c != '\t').then(|| c.escape_debug());
        let plain = escaped.is_none().then_some(c);
        escaped.into_iter().flatten().chain(plain)
    })
}

/// One printable line of at most [`ERROR_BYTES`].
pub fn error_line(text: &str) -> String {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut joined = String::new();
    for c in lines.flat_map(|line| [' '].into_iter().chain(printable(line))).skip(1) {
        joined.push(c);
        if joined.len() > ERROR_BYTES {
            joined.truncate(joined.floor_char_boundary(ERROR_BYTES - '…'.len_utf8()));
            joined.push('…');
            break;
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_becomes_one_harmless_line() {
        assert_eq!(error_line("bad row\r\n\n  at \0line\x1b[2J 3\n"), r"bad row at \0line\u{1b}[2J 3");
    }

    #[test]
    fn a_long_error_is_cut_between_characters() {
        assert_eq!(error_line(&"é".repeat(512)), "é".repeat(512));
        assert_eq!(error_line(&"é".repeat(513)), "é".repeat(510) + "…");
    }
}
