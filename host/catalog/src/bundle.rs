//! Jobs that travel through the store: from files to bundles, and from a bundle to a job.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;
use toml_edit::{DocumentMut, Item, Value};
use wasmcron_protocol::Policy;

use crate::claims::Claim;
use crate::handlers::Compiled;
use crate::job_file::{Defaults, JobFile, decode};
use crate::keys;
use crate::paths::Root;
use crate::problem::Report;
use crate::settings::Settings;
use crate::values::check_name;
use crate::{Job, Problem};

const JUST_CHANGED: &str = "it has just changed; try again";

/// One job's part of its file, with the keys that it has from its defaults, and where its handler is.
pub struct Bundle {
    pub name: String,
    pub text: String,
    pub handler: Option<PathBuf>,
}

pub fn pack(jobs: &[Arc<Job>]) -> Result<Vec<Bundle>, Problem> {
    let mut texts: HashMap<&Path, HashMap<String, String>> = HashMap::new();
    let mut bundles = Vec::new();
    for job in jobs {
        if !job.is_bare() && !texts.contains_key(&*job.file) {
            texts.insert(&job.file, sections(&job.file)?);
        }
        let text = match texts.get_mut(&*job.file) {
            Some(texts) => texts.remove(&job.name).ok_or_else(|| Problem::new(&*job.file, JUST_CHANGED))?,
            None => String::new(),
        };
        let text = with_defaults(job, text)?;
        let handler = if job.is_bare() { Some(&job.file) } else { job.handler_file.as_ref() };
        bundles.push(Bundle { name: job.name.clone(), text, handler: handler.map(|path| path.to_path_buf()) });
    }
    Ok(bundles)
}

/// Writes the keys that a job has from its defaults into its text, since the hosts may not have that file.
fn with_defaults(job: &Job, text: String) -> Result<String, Problem> {
    let settings = job.settings();
    if settings.defaulted.is_empty() {
        return Ok(text);
    }
    if let Some(problem) = settings.check_travel().err().and_then(|it| job.defaults.blame(&job.name, &settings, &it)) {
        return Err(problem);
    }
    let mut document: DocumentMut = text.parse().map_err(|_| Problem::new(&*job.file, JUST_CHANGED))?;
    // Only an array that is written inline has several jobs in one section.
    let listed = document.get("job").map(|jobs| {
        let name = |table: &Item| Some(table.get("name")?.as_str()?.trim() == job.name);
        (0..).map_while(|index: usize| jobs.get(index)).position(|table| name(table) == Some(true)).unwrap_or(0)
    });
    let table = match listed {
        Some(index) => document["job"].get_mut(index).filter(|table| table.is_table_like()),
        None => Some(document.as_item_mut()),
    };
    let table = table.ok_or_else(|| Problem::new(&*job.file, JUST_CHANGED))?;
    for key in keys::defaulted(&settings) {
        let place = key.name.split('.').try_fold(&mut *table, |item, part| item.get_mut(part));
        *place.ok_or_else(|| Problem::new(&*job.file, JUST_CHANGED))? = Item::Value(to_toml((key.show)(&settings)));
    }
    Ok(document.to_string())
}

fn to_toml(json: Json) -> Value {
    match json {
        Json::Null => "none".into(),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.to_string().into(), Value::from),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(to_toml).collect(),
        Json::Object(entries) => entries.into_iter().map(|(name, value)| (name, to_toml(value))).collect(),
    }
}

fn sections(path: &Path) -> Result<HashMap<String, String>, Problem> {
    let bytes = std::fs::read(path).map_err(|error| Problem::new(path, format!("cannot read this file: {error}")))?;
    let file = JobFile::parse(&path.file_stem().unwrap_or_default().to_string_lossy(), bytes.clone(), None);
    let (text, mut sections) = (decode(bytes).0, HashMap::new());
    let mut end = text.len();
    for together in file.specs.chunk_by(|(a, _), (b, _)| a == b).rev() {
        let start = together[0].0;
        sections.extend(together.iter().map(|(_, spec)| (spec.name.clone(), text[start..end].to_owned())));
        end = start;
    }
    Ok(sections)
}

/// Whether the job that `text` describes runs a handler.
pub fn needs_handler(name: &str, text: &str) -> bool {
    JobFile::parse(name, text.into(), None).specs.iter().any(|(_, spec)| spec.name == name && spec.has_handler())
}

/// The job `name` as `text` describes it. Whatever path the text gives, its handler is `handler`.
pub fn unpack(
    name: &str,
    text: &str,
    defaults: &Arc<Defaults>,
    handler: Option<&Arc<Compiled>>,
) -> Result<Job, Vec<Problem>> {
    let job = read(name, text, defaults, handler, |claim, settings| {
        Job::new(claim, handler.filter(|_| claim.spec.has_handler()), settings, &Root::store())
    });
    let message = "the job has nothing to run; send a handler, or set command, [webhook], [sql] or [monitor]";
    job?.ok_or_else(|| vec![Problem::of_job(name, format!("{name}.toml"), message)])
}

/// When and how the job would run. Unlike [`unpack`], this does not insist on a handler.
pub fn preview(
    name: &str,
    text: &str,
    defaults: &Arc<Defaults>,
    handler: Option<&Arc<Compiled>>,
) -> Result<Policy, Vec<Problem>> {
    read(name, text, defaults, handler, |_, settings| settings.policy)
}

fn read<T>(
    name: &str,
    text: &str,
    defaults: &Arc<Defaults>,
    handler: Option<&Arc<Compiled>>,
    make: impl FnOnce(&Claim, Settings) -> T,
) -> Result<T, Vec<Problem>> {
    let path: Arc<Path> = Path::new(&format!("{name}.toml")).into();
    check_name(name).map_err(|message| vec![Problem::new(&*path, message)])?;
    let file = JobFile::parse(name, text.into(), None);
    let mut report = Report::default();
    let mut add = |line, message: &str| report.add(path.to_path_buf(), line, message, Some(name));
    file.faults.iter().for_each(|fault| add(file.line(fault.at), &fault.message));

    let Some((start, spec)) = file.specs.iter().find(|(_, spec)| spec.name == name) else {
        add(None, &format!("it defines no job {name:?}; correct the name"));
        return Err(report.into_problems());
    };
    if let Some((other, _)) = file.specs.iter().find(|(other, _)| other != start) {
        add(file.line(Some(*other)), "this is another job; deploy each by itself");
    }
    let claim = Claim::apart(&file, *start, spec, &path, defaults);
    let mut settings = Settings::of(defaults, handler.filter(|_| spec.has_handler()), spec);
    let mut conflicts = settings.combine();
    conflicts.extend(settings.make_calendar(&[]).err());
    conflicts.extend(settings.check_travel().err());
    for conflict in conflicts.iter().filter(|_| !spec.broken) {
        let line = claim.line(conflict.keys.iter().find_map(|key| spec.place_of(key)));
        let own = || Problem { line, ..Problem::of_job(name, &*path, &conflict.message) };
        report.add_problem(defaults.blame(name, &settings, conflict).unwrap_or_else(own));
    }
    let problems = report.into_problems();
    if problems.is_empty() { Ok(make(&claim, settings)) } else { Err(problems) }
}
