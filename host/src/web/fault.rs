//! How a request fails.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::control::Error;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fault {
    #[serde(skip)]
    pub status: StatusCode,
    /// What is wrong, and how to fix it.
    pub error: String,
}

impl Fault {
    pub fn new(status: StatusCode, error: impl ToString) -> Fault {
        Fault { status, error: error.to_string() }
    }

    pub fn invalid(error: impl ToString) -> Fault {
        Fault::new(StatusCode::BAD_REQUEST, error)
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
