//! Refuses, by its first words, a statement that would break a transaction or be lost outside of one.
//!
//! This guards against mistakes. Keeping attempts apart does not rest on it.

use crate::Error;
use crate::address::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// `ROLLBACK TO`, which mends a transaction that had an error.
    Recovery,
    /// It runs other statements, which may leave a transaction open.
    Indirect,
}

/// What MySQL runs without first committing.
const MYSQL_IN_TRANSACTION: &str =
    "SELECT INSERT UPDATE DELETE REPLACE WITH VALUES TABLE CALL DO SET SAVEPOINT RELEASE SHOW EXPLAIN DESCRIBE DESC";
const LOCKING_TABLES: &str =
    "ALTER CREATE DROP RENAME TRUNCATE LOCK CLUSTER REFRESH REINDEX VACUUM FLUSH OPTIMIZE REPAIR";

pub fn judge(statement: &str, dialect: Dialect, in_transaction: bool) -> Result<Kind, Error> {
    let words = first_words(statement, dialect);
    let words = words.each_ref().map(String::as_str);
    let verb = words[0];
    let is_temporary = words[1..].iter().any(|word| ["TEMP", "TEMPORARY"].contains(word))
        && !["TABLE", "VIEW", "INDEX", "SCHEMA"].contains(&words[1]);
    let needs_session = matches!(verb, "SET" | "USE" | "LOCK" | "SAVEPOINT" | "RELEASE" | "PREPARE" | "LISTEN")
        || (verb == "CREATE" && is_temporary);
    let keeps_transaction = dialect != Dialect::MySql
        || MYSQL_IN_TRANSACTION.split(' ').any(|word| word == verb)
        || (matches!(verb, "CREATE" | "DROP") && is_temporary);

    let refusal = match words {
        _ if statement.contains('\0') => "a statement must not hold a NUL; pass such data as bytes".to_owned(),
        ["", ..] => "the statement is empty, or does not start with a keyword".to_owned(),
        ["ROLLBACK", "TO", _] | ["ROLLBACK", _, "TO"] if in_transaction => return Ok(Kind::Recovery),
        ["BEGIN" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" | "XA", ..] | ["START" | "PREPARE", "TRANSACTION", _] => {
            format!("{verb} is not for a handler to send; use the SDK's transactions")
        }
        _ if needs_session && !in_transaction => {
            format!("what this {verb} does would be gone by the next statement; put both in a transaction")
        }
        _ if in_transaction && !keeps_transaction => {
            format!("MySQL would commit the transaction before {verb}; run it outside of one")
        }
        ["CALL" | "EXECUTE", ..] => return Ok(Kind::Indirect),
        _ => return Ok(Kind::Plain),
    };
    Err(Error::refused(refusal))
}

/// Whether the statement neither writes nor locks rows, as far as its words tell. In doubt the answer is no.
pub fn only_reads(statement: &str, dialect: Dialect) -> bool {
    let writes = |word: &str| ["INTO", "UPDATE", "DELETE", "SHARE"].iter().any(|w| w.eq_ignore_ascii_case(word));
    ["SELECT", "WITH", "VALUES", "TABLE"].contains(&first_words(statement, dialect)[0].as_str())
        && !statement.split(|c: char| !c.is_alphanumeric() && c != '_').any(writes)
}

/// Whether the statement may need a table to itself, and so wait until nobody reads that table.
pub fn locks_tables(statement: &str, dialect: Dialect) -> bool {
    let verb = verb(statement, dialect);
    LOCKING_TABLES.split(' ').any(|word| word == verb)
}

/// The first word, in upper case.
pub fn verb(statement: &str, dialect: Dialect) -> String {
    let [verb, ..] = first_words(statement, dialect);
    verb
}

/// The first three words, in upper case. Those that are missing are empty.
fn first_words(mut rest: &str, dialect: Dialect) -> [String; 3] {
    [(); 3].map(|()| {
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "(;\u{feff}".contains(c));
            rest = match rest.as_bytes() {
                [b'-', b'-', ..] | [b'#', ..] => rest.split_once(['\n', '\r']).unwrap_or_default().1,
                [b'/', b'*', ..] => after_comment(&rest[2..], dialect == Dialect::Postgres),
                _ => break,
            };
        }
        let word;
        (word, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
        word.chars().take(32).collect::<String>().to_ascii_uppercase()
    })
}

pub fn after_comment(text: &str, nests: bool) -> &str {
    let (mut depth, mut at) = (1, 0);
    while depth > 0 {
        match text.as_bytes()[at..] {
            [] => break,
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            [b'/', b'*', ..] if nests => (depth, at) = (depth + 1, at + 2),
            _ => at += 1,
        }
    }
    &text[at..]
}

#[cfg(test)]
mod tests {
    use super::Dialect::{MySql, Postgres, Sqlite};
    use super::*;

    #[test]
    fn no_spelling_ends_a_transaction() {
        let statements =
            ["commit", " ;End", "-- é\nROLLBACK;", "/* é /* b */ c */ begin", "prepare/**/transaction 'x'"];
        for statement in statements {
            assert!(judge(statement, Postgres, true).unwrap_err().message.contains("SDK's"), "{statement}");
        }
        assert_eq!(judge("rollback work to a", Postgres, true), Ok(Kind::Recovery));
        assert_eq!(judge("/* /* */ (SELECT 'commit')", Sqlite, true), Ok(Kind::Plain));
    }

    #[test]
    fn session_state_needs_a_transaction() {
        for statement in ["SET x = 1", "create temporary table t (a int)", "SAVEPOINT a"] {
            assert!(judge(statement, MySql, false).is_err() && judge(statement, MySql, true).is_ok(), "{statement}");
        }
        assert_eq!(judge("CREATE TABLE temp (a int)", Postgres, false), Ok(Kind::Plain));
    }

    #[test]
    fn mysql_may_not_commit_by_itself() {
        for statement in ["CREATE TABLE t (a int)", "# why\nTRUNCATE t", "DROP TABLE temporary"] {
            assert!(judge(statement, MySql, true).is_err() && judge(statement, MySql, false).is_ok(), "{statement}");
        }
        assert!(judge("TRUNCATE t", Postgres, true).is_ok());
    }

    #[test]
    fn a_write_or_a_lock_is_no_plain_read() {
        for statement in ["/* a */ select last_update FROM t", "WITH n AS (SELECT 1) TABLE n"] {
            assert!(only_reads(statement, Postgres), "{statement}");
        }
        for statement in ["CALL p()", "SELECT 1 FROM t for update", "WITH d AS(DELETE FROM t RETURNING a) TABLE d"] {
            assert!(!only_reads(statement, Postgres), "{statement}");
        }
    }

    #[test]
    fn what_is_no_statement_is_refused() {
        for statement in ["", "-- a", "/* é", "/*", "'a'", "SELECT '\0'"] {
            assert!(judge(statement, Postgres, false).is_err(), "{statement}");
        }
    }
}
