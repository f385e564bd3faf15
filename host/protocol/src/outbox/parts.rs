//! Which rows go into a batch, and which of them share a write.
//!
//! A batch has one part at most for each key, and a key's later rows wait for a later batch. That keeps their order.

use std::collections::BTreeMap;

use super::row::{Request, Row};
use crate::client::{INPUT_BYTES_PER_COMMIT, NewRun, RUNS_PER_COMMIT};
use crate::stored::RowId;

/// Rows that take effect through one write.
pub(super) struct Part {
    pub job: String,
    pub rows: Vec<RowId>,
    pub work: Work,
}

pub(super) enum Work {
    /// A run for each row, and the size of their inputs.
    Keyless(Vec<NewRun>, usize),
    /// The request of the last row, which stands for the others too.
    Keyed(Request),
}

impl Part {
    pub fn adds_runs(&self) -> bool {
        matches!(self.work, Work::Keyless(..) | Work::Keyed(Request::Run(_)))
    }

    /// Hands the request back if its row cannot join this part.
    fn join(&mut self, row: RowId, request: Request) -> Option<Request> {
        match (&mut self.work, request) {
            (Work::Keyless(runs, bytes), Request::Run(run))
                if runs.len() < RUNS_PER_COMMIT && *bytes + input_bytes(&run) <= INPUT_BYTES_PER_COMMIT =>
            {
                *bytes += input_bytes(&run);
                runs.push(run);
            }
            (Work::Keyed(earlier), request) if request.stands_for(earlier) => *earlier = request,
            (_, request) => return Some(request),
        }
        self.rows.push(row);
        None
    }
}

/// Takes rows in the order of their ids. Returns the parts, and the errors of the rows that ask for nothing valid.
pub(super) fn divide(rows: Vec<(RowId, Result<Row, String>)>) -> (Vec<Part>, Vec<(i64, String)>) {
    let (mut parts, mut errors) = (Vec::<Part>::new(), Vec::new());
    // The part that the next row of a job and key may join. It is `None` once a row of that key has had to wait.
    let mut latest = BTreeMap::<(String, Option<String>), Option<usize>>::new();
    for (id, row) in rows {
        let (job, request) = match row.and_then(Row::into_request) {
            Ok(asked) => asked,
            Err(why) => {
                errors.push((id.0, why));
                continue;
            }
        };
        let subject = (job, request.key().map(str::to_owned));
        let left_over = match latest.get(&subject) {
            None => Some(request),
            Some(None) => None,
            Some(Some(part)) => parts[*part].join(id, request),
        };
        let work = match left_over {
            None => continue,
            Some(Request::Run(run)) if run.key.is_none() => {
                let bytes = input_bytes(&run);
                Work::Keyless(vec![run], bytes)
            }
            Some(_) if latest.contains_key(&subject) => {
                latest.insert(subject, None);
                continue;
            }
            Some(request) => Work::Keyed(request),
        };
        parts.push(Part { job: subject.0.clone(), rows: vec![id], work });
        latest.insert(subject, Some(parts.len() - 1));
    }
    (parts, errors)
}

pub(super) fn count_rows(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.rows.len()).sum()
}

fn input_bytes(run: &NewRun) -> usize {
    run.input.as_ref().map_or(0, String::len)
}
