//! The defaults that a handler carries. Its author is not the operator, so they never add to what it may do.

use std::time::Duration;

use super::sections::Section;
use super::text::{self, Lines};
use super::{Fault, Spec, syntax};
use crate::keys::Scope;
use crate::settings::Settings;

pub(crate) fn read_defaults(toml: &str) -> Result<Spec, String> {
    let (text, fault) = text::decode(toml.into());
    let section = Section { text: &text, start: 0 };
    let (table, syntax_fault) = syntax::parse(section);
    let mut spec = Spec::default();
    let mut faults = fault.or(syntax_fault).map_or_else(|| spec.read(section, &table, false), |fault| vec![fault]);

    for assignment in &spec.assignments {
        let (key, mut settings) = (assignment.key, Settings::default());
        let usual = (key.show)(&settings);
        (assignment.set)(&mut settings);
        let message = match key.scope {
            Scope::Grant => format!("only a job file may set {}", key.name),
            Scope::Limit if raises_a_limit(&settings) => {
                format!("only a job file may raise {} above {usual}", key.name)
            }
            Scope::Policy if !settings.except.files.is_empty() => "only a job file may name an .ics file".to_owned(),
            Scope::Limit | Scope::Policy => continue,
        };
        faults.push(Fault::new(assignment.at, message));
    }

    match faults.into_iter().min_by_key(|fault| fault.at) {
        None => Ok(spec),
        Some(Fault { at, message, .. }) => {
            Err(format!("in its embedded defaults, line {}: {message}", Lines::of(&text).number(at.unwrap_or(0))))
        }
    }
}

fn raises_a_limit(settings: &Settings) -> bool {
    let (asked, usual) = (&settings.limits, Settings::default().limits);
    settings.policy.priority > 0
        || asked.fuel > usual.fuel
        || asked.memory > usual.memory
        || asked.timeout.unwrap_or(Duration::MAX) > usual.timeout.unwrap_or(Duration::MAX)
}
