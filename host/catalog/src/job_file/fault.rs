//! What is wrong at one place in a file.

pub(crate) struct Fault {
    /// A byte offset in the decoded text.
    pub at: Option<usize>,
    pub message: String,
    pub job: Option<String>,
}

impl Fault {
    pub(super) fn new(at: usize, message: impl Into<String>) -> Fault {
        Fault { at: Some(at), message: message.into(), job: None }
    }
}
