//! A host refuses a server that is set up to lose data, unless the URL accepts that.

use crate::{Result, StoreError};

pub const OPTION: &str = "allow_data_loss";

/// From the option's value, if the URL has it.
pub fn is_allowed(value: Option<&str>) -> Result<bool> {
    let parsed = value.map_or(Ok(false), |value| value.to_ascii_lowercase().parse());
    parsed.map_err(|_| StoreError::Invalid(format!("the option {OPTION} takes true or false")))
}

/// Each risk is a sentence with its fix.
pub fn refuse(risks: &[String]) -> Result<()> {
    if risks.is_empty() {
        return Ok(());
    }
    let way_out =
        format!("If losing delayed runs, pauses and deployed jobs is acceptable, add ?{OPTION}=true to the URL");
    Err(StoreError::Refused(format!("{}. {way_out}", risks.join(". Also, "))))
}
