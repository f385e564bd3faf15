//! The messages of Hrana 3, libSQL's protocol, as JSON.
//!
//! They are declared here because libSQL's own client depends on releases of hyper and rustls with known faults.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::failure::Failure;
use crate::sqlite::row::{Row, Value};

#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// It goes through a cursor, since the server ends any other reply at 10 MB.
    Read(&'a str, &'a [Value]),
    Write(&'a str, &'a [Value]),
    /// Statements without arguments or rows. They stop at the first that fails, and close the stream.
    Script(&'a str),
    Close,
}

/// What a client needs to go on with a stream, which is one of the server's connections to the database.
#[derive(Default, Deserialize)]
pub struct Stream {
    /// Valid for one request. Without one, a request opens a stream.
    #[serde(deserialize_with = "Option::deserialize")]
    pub baton: Option<String>,
    /// Where the next request must go, if not to the usual address.
    pub base_url: Option<String>,
}

pub struct Reply {
    pub stream: Stream,
    pub rows: Result<Vec<Row>, Failure>,
}

impl Request<'_> {
    pub fn path(&self) -> &'static str {
        if matches!(self, Request::Read(..)) { "/v3/cursor" } else { "/v3/pipeline" }
    }

    pub fn encode(&self, baton: Option<&str>) -> String {
        let statement = |sql: &str, arguments: &[Value]| json!({"sql": sql, "args": Vec::from_iter(arguments.iter().map(Datum::from)), "want_rows": true});
        let pipeline = |requests: &[serde_json::Value]| json!({"baton": baton, "requests": requests});
        let close = json!({"type": "close"});
        match *self {
            Request::Read(sql, arguments) => {
                json!({"baton": baton, "batch": {"steps": [{"stmt": statement(sql, arguments)}]}})
            }
            Request::Write(sql, arguments) => {
                pipeline(&[json!({"type": "execute", "stmt": statement(sql, arguments)})])
            }
            Request::Script(script) => pipeline(&[json!({"type": "sequence", "sql": script}), close]),
            Request::Close => pipeline(&[close]),
        }
        .to_string()
    }

    pub fn decode(&self, body: &[u8]) -> Result<Reply, Failure> {
        if matches!(self, Request::Read(..)) { cursor(body) } else { pipeline(body) }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Datum {
    Null,
    Integer { value: String },
    Float { value: f64 },
    Text { value: String },
    Blob { base64: String },
}

#[derive(Deserialize)]
struct Error {
    message: String,
}

#[derive(Deserialize)]
struct Pipeline {
    #[serde(flatten)]
    stream: Stream,
    results: Vec<Outcome>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Outcome {
    Ok { response: Response },
    Error { error: Error },
}

#[derive(Deserialize)]
struct Response {
    #[serde(default)]
    result: Rows,
}

#[derive(Default, Deserialize)]
struct Rows {
    rows: Vec<Vec<Datum>>,
}

/// A line of a cursor, after the first.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Entry {
    Row {
        row: Vec<Datum>,
    },
    StepEnd,
    #[serde(alias = "step_error")]
    Error {
        error: Error,
    },
    #[serde(other)]
    Other,
}

fn pipeline(body: &[u8]) -> Result<Reply, Failure> {
    let Pipeline { stream, results } = parse(body)?;
    let rows = match results.into_iter().next().ok_or_else(|| Failure::Garbled("it holds no result".to_owned()))? {
        Outcome::Ok { response } => response.result.rows.into_iter().map(row).collect(),
        Outcome::Error { error } => Err(Failure::Sql(error.message)),
    };
    Ok(Reply { stream, rows })
}

fn cursor(body: &[u8]) -> Result<Reply, Failure> {
    let mut lines = body.split_inclusive(|byte| *byte == b'\n');
    let (stream, mut rows) = (parse(lines.next().unwrap_or_default())?, vec![]);
    for line in lines.filter(|line| line.ends_with(b"\n")) {
        match parse(line)? {
            Entry::Row { row: data } => rows.push(row(data)?),
            Entry::StepEnd => return Ok(Reply { stream, rows: Ok(rows) }),
            Entry::Error { error } => return Ok(Reply { stream, rows: Err(Failure::Sql(error.message)) }),
            Entry::Other => {}
        }
    }
    // A gateway can end a reply properly although the server broke it off.
    Err(Failure::Broken("the reply ended before its statement did".to_owned()))
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(garbled)
}

fn garbled(cause: impl ToString) -> Failure {
    Failure::Garbled(cause.to_string())
}

fn row(data: Vec<Datum>) -> Result<Row, Failure> {
    let value = |datum: Datum| match datum {
        Datum::Null => Ok(Value::Null),
        Datum::Integer { value } => value.parse().map(Value::Integer).map_err(garbled),
        Datum::Float { value } => Ok(Value::Text(value.to_string())),
        Datum::Text { value } => Ok(Value::Text(value)),
        Datum::Blob { base64 } => {
            BASE64_STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).map(Value::Blob).map_err(garbled)
        }
    };
    data.into_iter().map(value).collect::<Result<Vec<Value>, Failure>>().map(Row::from)
}

impl From<&Value> for Datum {
    fn from(value: &Value) -> Datum {
        match value {
            Value::Null => Datum::Null,
            Value::Integer(number) => Datum::Integer { value: number.to_string() },
            Value::Text(text) => Datum::Text { value: text.clone() },
            Value::Blob(bytes) => Datum::Blob { base64: BASE64_STANDARD_NO_PAD.encode(bytes) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_that_is_cut_short_anywhere_gives_no_rows() {
        let body = concat!(
            "{\"baton\":\"b\",\"base_url\":null}\n{\"type\":\"step_begin\",\"step\":0,\"cols\":[]}\n",
            "{\"type\":\"row\",\"row\":[{\"type\":\"integer\",\"value\":\"7\"}]}\n",
            "{\"type\":\"step_end\",\"affected_row_count\":0}\n",
        );
        assert_eq!(cursor(body.as_bytes()).unwrap().rows.unwrap()[0].integer::<i64>("n"), Ok(7));
        for length in body.find('\n').unwrap()..body.len() {
            assert!(matches!(cursor(&body.as_bytes()[..length]), Err(Failure::Broken(_))), "{length}");
        }
    }
}
