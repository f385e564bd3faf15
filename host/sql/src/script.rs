//! SQL as a job file has it: several statements in one text, with parameters by name.

use crate::address::Address;
use crate::address::Dialect;
use crate::{Error, Value};

#[derive(Debug, Default, PartialEq)]
pub struct Statement {
    pub text: String,
    pub values: Vec<Value>,
}

/// Cuts at semicolons, and binds each `:name`. The database's own first placeholder stands for the first of `named`.
pub fn prepare(url: &str, texts: &[String], named: &[(&str, Value)]) -> Result<Vec<Statement>, Error> {
    let dialect = Address::parse(url)?.dialect();
    Ok(texts.iter().flat_map(|text| split(text, dialect, named)).collect())
}

fn split(mut rest: &str, dialect: Dialect, named: &[(&str, Value)]) -> Vec<Statement> {
    let (mut statements, mut current, mut has_words) = (Vec::new(), Statement::default(), false);
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(token_length(rest, dialect));
        let is_own = if dialect == Dialect::Postgres { token == "$1" } else { matches!(token, "?" | "?1" | "$1") };
        let by_name = || named.iter().find(|(name, _)| token.strip_prefix(':') == Some(name));
        if let Some((_, value)) = named.first().filter(|_| is_own).or_else(by_name) {
            current.values.push(value.clone());
            current.text +=
                &if dialect == Dialect::Postgres { format!("${}", current.values.len()) } else { "?".to_owned() };
        } else if token == ";" {
            statements.extend(Some(std::mem::take(&mut current)).filter(|_| std::mem::take(&mut has_words)));
        } else {
            has_words |= token.starts_with(char::is_alphabetic);
            current.text += token;
        }
    }
    statements.extend(Some(current).filter(|_| has_words));
    statements
}

/// The length of the word, quotation, comment or single character that `text` starts with.
fn token_length(text: &str, dialect: Dialect) -> usize {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let word_from = |start: usize| text[start..].find(|c| !is_word(c)).map_or(text.len(), |end| start + end);
    let through = |start: usize, end: &str| text[start..].find(end).map_or(text.len(), |at| start + at + end.len());
    let (is_mysql, is_postgres) = (dialect == Dialect::MySql, dialect == Dialect::Postgres);
    match text.as_bytes() {
        [b'-', b'-', ..] => through(2, "\n"),
        [b'#', ..] if is_mysql => through(1, "\n"),
        [b'/', b'*', ..] => text.len() - crate::statement::after_comment(&text[2..], is_postgres).len(),
        [quote @ (b'\'' | b'"' | b'`'), ..] => quoted(text, 1, *quote, is_mysql && *quote != b'`'),
        [b'e' | b'E', b'\'', ..] if is_postgres => quoted(text, 2, b'\'', true),
        [b':', b':', ..] => 2,
        [b'$', ..] if is_postgres && text[word_from(1)..].starts_with('$') => {
            let tag = &text[..=word_from(1)];
            through(tag.len(), tag)
        }
        [b':' | b'$' | b'?', ..] => word_from(1),
        _ => word_from(0).max(text.chars().next().map_or(0, char::len_utf8)),
    }
}

fn quoted(text: &str, start: usize, quote: u8, has_escapes: bool) -> usize {
    let mut bytes = text.bytes().enumerate().skip(start);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            _ if byte == quote => return at + 1,
            b'\\' if has_escapes => _ = bytes.next(),
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prepared(text: &str, dialect: Dialect) -> Vec<(String, Vec<Value>)> {
        let named = [("slot", Value::Integer(1)), ("run", Value::Integer(2))];
        split(text, dialect, &named).into_iter().map(|each| (each.text.trim().to_owned(), each.values)).collect()
    }

    #[test]
    fn names_become_the_databases_own_placeholders() {
        let both = vec![Value::Integer(2), Value::Integer(1)];
        let text = "SELECT :run, :slot, :other";
        assert_eq!(prepared(text, Dialect::Postgres), [("SELECT $1, $2, :other".to_owned(), both.clone())]);
        assert_eq!(prepared(text, Dialect::MySql), [("SELECT ?, ?, :other".to_owned(), both)]);
        let own = prepared("SELECT $1::slot, a ? 'b'", Dialect::Postgres);
        assert_eq!(own, [("SELECT $1::slot, a ? 'b'".to_owned(), vec![Value::Integer(1)])]);
    }

    #[test]
    fn arbitrary_text_is_cut_and_judged() {
        wasmcron_test_kit::cap!();
        let samples = [
            "SELECT E'a\\';', \"b\", `c` /* /* d */ */ -- e\n; DO $f$ :slot; $f$; # g\nROLLBACK TO $1::int, ?1",
            "postgres://u:p%40@[::1]:5432/db?sslmode=require",
            "2027-03-01 09:00:00.5+02",
        ];
        for text in wasmcron_test_kit::mangled(&samples, 10_000) {
            let _ = (Address::parse(&text), Value::parse_timestamp(text.clone()));
            for dialect in [Dialect::Postgres, Dialect::MySql, Dialect::Sqlite] {
                let _ = crate::statement::judge(&text, dialect, true);
                let mut rest = text.as_str();
                for statement in split(&text, dialect, &[]) {
                    rest = rest.split_once(&statement.text).unwrap_or_else(|| panic!("{text:?} was changed")).1;
                }
            }
        }
    }

    #[test]
    fn quotations_and_comments_are_left_alone() {
        for (text, dialect) in [
            ("SELECT 'a;'':slot\\', \"b;\" /* ; /* é */ ; */ -- ;", Dialect::Postgres),
            ("DO $f$ BEGIN x := 1; $$; END $f$", Dialect::Postgres),
            ("SELECT E'\\';:slot'", Dialect::Postgres),
            ("SELECT '\\';?', `;` # ;", Dialect::MySql),
        ] {
            let whole = [(text.to_owned(), vec![]), ("SELECT 2".to_owned(), vec![])];
            assert_eq!(prepared(&format!("{text}\n;; SELECT 2; -- the end"), dialect), whole);
        }
    }
}
