//! Why a schedule was refused.

/// The setting that has to change, so that a job file can point at its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Expression,
    Timezone,
    Offset,
    Ends,
}

/// One sentence that names the field, the value and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ScheduleError {
    setting: Setting,
    message: String,
}

impl ScheduleError {
    pub fn setting(&self) -> Setting {
        self.setting
    }
}

impl Setting {
    pub(crate) fn error(self, message: String) -> ScheduleError {
        ScheduleError { setting: self, message }
    }
}
