//! How a request fails.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::control::Error;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fault {
    #[serde(skip)]
    pub status: StatusCode,
    /// What is wrong, and how to fix it.
    pub error: String,
    /// For a batch that may have been stored in part: each item's own answer, or its `error`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Value>,
}

impl Fault {
    pub fn new(status: StatusCode, error: impl ToString) -> Fault {
        Fault { status, error: error.to_string(), items: Vec::new() }
    }

    pub fn invalid(error: impl ToString) -> Fault {
        Fault::new(StatusCode::BAD_REQUEST, error)
    }

    /// The answers to a batch, unless an item has failed. The fault then has the status of the first that did.
    pub fn unless_all<T: Serialize>(answers: Vec<Result<T, Error>>) -> Result<Vec<T>, Fault> {
        let mut failures = answers.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_ref().err()?)));
        let Some((index, first)) = failures.next() else { return Ok(answers.into_iter().flatten().collect()) };
        let (all, stored) = (answers.len(), answers.len() - 1 - failures.count());
        let error = format!(
            "in item {index}, counted from 0: {first}; {stored} of the {all} items are stored, and `items` says which"
        );
        let item = |answer: &Result<T, Error>| match answer {
            Ok(stored) => json!(stored),
            Err(error) => json!({"error": error.to_string()}),
        };
        Err(Fault { error, items: answers.iter().map(item).collect(), ..first.clone().into() })
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        let status = match error {
            _ if error.is_not_found() => StatusCode::NOT_FOUND,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            _ if error.is_bad_request() => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Fault::new(status, error)
    }
}

/// As JSON. The fault stays with the response, for the dashboard to make a page of.
impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self.clone()), Json(self)).into_response()
    }
}
