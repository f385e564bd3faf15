//! Each CronJob in a file of manifests becomes a job file.

mod container;
mod fields;
mod template;
mod yaml;

use std::collections::BTreeSet;

use serde_json::Value;
use wasmcron_schedule::{Options, Schedule};

use crate::toml_writer::TomlWriter;
use crate::{File, Import, Names, Remark, days};
use fields::Fields;

const JOB: &str = "spec/jobTemplate/spec";
const POD: &str = "spec/jobTemplate/spec/template/spec";
const MAX_RETRIES: u32 = 1_000;
const MAX_SHARDS: u32 = 1_024;

/// YAML or JSON, with one document or many, and with lists and templates. It takes nothing if a CronJob is invalid.
pub fn import(text: &str) -> Result<Import, Vec<Remark>> {
    let mut importer = Importer { room: template::MAX_FILLED_BYTES, ..Importer::default() };
    let documents = yaml::documents(text, &mut importer.import.notes).map_err(|error| vec![error])?;
    if let Err(error) = documents.into_iter().try_for_each(|document| importer.take(document, &BTreeSet::new())) {
        importer.errors.push(error);
    }
    if importer.errors.is_empty() { Ok(importer.import) } else { Err(importer.errors) }
}

#[derive(Default)]
struct Importer {
    import: Import,
    errors: Vec<Remark>,
    names: Names,
    secrets: container::Secrets,
    /// How many bytes the parameters of templates may still add.
    room: usize,
}

impl Importer {
    /// `unset` are the parameters that the template around the object gives no value. An error ends the import.
    fn take(&mut self, mut object: Value, unset: &BTreeSet<String>) -> Result<(), Remark> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or("?").to_owned();
        let (kind, name) = (text("/kind"), text("/metadata/name"));
        let place = format!("{kind} {name}");
        if object.is_null() {
            return Ok(());
        } else if object["kind"].is_null() {
            return Err(Remark::new("", "a document has no kind; is this what `kubectl get cronjobs -o yaml` prints?"));
        }
        if let (Some(kind), Value::Array(items)) = (kind.strip_suffix("List"), object["items"].take()) {
            for mut item in items {
                // The items of a `CronJobList` do not repeat their kind.
                item.as_object_mut().map(|item| item.entry("kind").or_insert(kind.into()));
                self.take(item, unset)?;
            }
        } else if kind == "Template" && object["objects"].is_array() {
            let (objects, unset) = template::process(object, &mut self.room).map_err(|why| Remark::new(place, why))?;
            objects.into_iter().try_for_each(|object| self.take(object, &unset))?;
        } else if kind.eq_ignore_ascii_case("CronJob") || kind == "ScheduledJob" {
            self.add(&name, &place, Fields::new(object, unset));
        } else {
            self.import.notes.push(Remark::new(place, "it is no CronJob, so it is left out"));
        }
        Ok(())
    }

    fn add(&mut self, name: &str, place: &str, mut fields: Fields) {
        let job = self.names.claim(name);
        let mut notes = Vec::from_iter((job != name).then(|| format!("its job is named {job}")));
        let file = convert(&job, &mut fields, &mut self.secrets, &mut notes);
        self.errors.extend(fields.errors.into_iter().map(|message| Remark::new(place, message)));
        self.import.notes.extend(notes.into_iter().map(|message| Remark::new(place, message)));
        self.import.files.push(file);
        self.import.jobs.push(job);
    }
}

fn convert(job: &str, fields: &mut Fields, secrets: &mut container::Secrets, notes: &mut Vec<String>) -> File {
    let mut body = TomlWriter::default();
    schedule(fields, &mut body, notes);
    policies(fields, &mut body, notes);
    body.blank();
    if fields.length(&format!("{POD}/containers")) == 0 {
        fields.errors.push(format!("{}.containers is missing", POD.replace('/', ".")));
    }
    let mut is_whole = container::write(fields, &mut body, secrets, notes);
    if fields.text(&format!("{JOB}/completionMode")).is_some_and(|mode| mode == "Indexed") {
        notes.push("JOB_COMPLETION_INDEX is now WASMCRON_SHARD; change the command to read that, and take .todo off the file's name".to_owned());
        is_whole = false;
    }
    for parameter in &fields.needed {
        notes.push(format!("the template's parameter {parameter} has no value; give it one there and import again, or correct this file and take .todo off its name"));
        is_whole = false;
    }

    for meaningless in
        ["spec/jobTemplate/metadata", "spec/jobTemplate/spec/template/metadata", &format!("{POD}/restartPolicy")]
    {
        fields.take(meaningless);
    }
    let template = format!("{JOB}/template");
    let levels = [
        (container::PATH, "the container"),
        (POD, "the pod"),
        (&template, "the template"),
        (JOB, "the Job"),
        ("spec", "the CronJob"),
    ];
    for (path, owner) in levels {
        let rest = fields.take_rest(path).join(", ").replace("containers", "further containers");
        notes.extend((!rest.is_empty()).then(|| format!("left out of {owner}: {rest}")));
    }

    let mut writer = TomlWriter::default();
    writer.comment("Imported from a Kubernetes CronJob. The hosts need --allow-exec.");
    notes.iter().for_each(|note| writer.comment(&format!("Note: {note}")));
    File {
        name: format!("{job}.toml{}", if is_whole { "" } else { ".todo" }),
        text: format!("{}\n{}", writer.0, body.0),
    }
}

fn schedule(fields: &mut Fields, writer: &mut TomlWriter, notes: &mut Vec<String>) {
    let (Some(schedule), zone) = (fields.text("spec/schedule"), fields.text("spec/timeZone")) else {
        return fields.errors.push("spec.schedule is missing".to_owned());
    };
    let (typed, schedule) = (schedule.split_whitespace().collect::<Vec<_>>().join(" "), in_our_terms(&schedule));
    let parsed = Schedule::parse(&schedule, Options { timezone: zone.as_deref(), ..Options::default() });
    if let (Err(error), true) = (parsed, fields.needed.is_empty()) {
        fields.errors.push(format!("spec.schedule: {error}"));
    }
    if schedule != typed {
        notes.push(format!("what Kubernetes means by {typed:?} is written {schedule:?} here"));
    } else if schedule.contains("@every") {
        notes.push("@every now counts from 1970, and not from the CronJob's creation; `offset` shifts it".to_owned());
    }
    let idle = ["parallelism", "completions"].into_iter().find(|field| fields.is_zero(&format!("{JOB}/{field}")));
    let idle = idle.map(|field| format!("with {field}: 0 it starts no pod"));
    if let Some(why) = fields.flag("spec/suspend").then(|| "it is suspended".to_owned()).or(idle) {
        notes.push(format!("{why}, so its schedule is commented out; it still runs when triggered"));
        writer.comment(&format!("schedule = {}", Value::from(schedule.as_str())));
    } else {
        writer.set("schedule", schedule.as_str());
    }
    match zone {
        Some(zone) => writer.set("timezone", zone),
        None if schedule.contains("TZ=") => {}
        None => writer.set_because("timezone", "UTC", "without timeZone it is the controller's, which is mostly UTC"),
    }
}

/// To Kubernetes a `?` is a `*`, in any of its five fields.
fn in_our_terms(schedule: &str) -> String {
    let mut fields: Vec<String> = schedule.split_whitespace().map(str::to_owned).collect();
    let zones = fields.iter().take_while(|field| field.contains('=')).count();
    if let [minute, hour, day, month, weekday] = &mut fields[zones..] {
        (*day, *weekday) = days::from_go(&day.replace('?', "*"), &weekday.replace('?', "*"));
        [minute, hour, month].into_iter().for_each(|field| *field = field.replace('?', "*"));
    }
    fields.join(" ")
}

fn policies(fields: &mut Fields, writer: &mut TomlWriter, notes: &mut Vec<String>) {
    let overlap = match fields.text("spec/concurrencyPolicy").map(|policy| policy.to_ascii_lowercase()).as_deref() {
        None | Some("allow") => "allow",
        Some("forbid") => "skip",
        Some("replace") => "replace",
        Some(policy) if policy.contains("${") && !fields.needed.is_empty() => "skip",
        Some(_) => return fields.errors.push("spec.concurrencyPolicy must be Allow, Forbid or Replace".to_owned()),
    };
    writer.set_because("overlap", overlap, "concurrencyPolicy");
    let seconds = |seconds: u32| format!("{seconds}s");
    writer.set_because("missed", "latest", "only the latest missed slot is made up");
    writer.set_because(
        "catch_up",
        fields.number("spec/startingDeadlineSeconds").map_or("365d".into(), seconds),
        "startingDeadlineSeconds",
    );

    let retries = fields.number(&format!("{JOB}/backoffLimit")).unwrap_or(6);
    notes.extend((retries > MAX_RETRIES).then(|| format!("backoffLimit is cut to {MAX_RETRIES}")));
    let deadline = fields.number(&format!("{JOB}/activeDeadlineSeconds"));
    notes.extend(
        deadline
            .filter(|_| retries > 0)
            .map(|_| "activeDeadlineSeconds now bounds each attempt, not all together".to_owned()),
    );
    let timeout = deadline.into_iter().chain(fields.number(&format!("{POD}/activeDeadlineSeconds"))).min();
    writer.set_because(
        "timeout",
        timeout.filter(|timeout| *timeout > 0).map_or("none".into(), seconds),
        "activeDeadlineSeconds",
    );
    writer.set_because("retries", retries.min(MAX_RETRIES), "backoffLimit");
    writer.set("backoff", "10s");
    writer.set("max_backoff", "6m");

    let limits = (fields.number("spec/successfulJobsHistoryLimit"), fields.number("spec/failedJobsHistoryLimit"));
    if limits != (None, None) {
        let history = limits.0.unwrap_or(3).saturating_add(limits.1.unwrap_or(1)).min(100_000_000);
        writer.set_because("history", history, "both history limits; the latest success and failure always stay");
    }
    if let Some(ttl) = fields.number(&format!("{JOB}/ttlSecondsAfterFinished")) {
        writer.set_because("keep_for", seconds(ttl), "ttlSecondsAfterFinished");
    }

    let parallelism = fields.number(&format!("{JOB}/parallelism")).unwrap_or(1).max(1);
    let completions = fields.number(&format!("{JOB}/completions")).unwrap_or(parallelism);
    notes.extend((completions > MAX_SHARDS).then(|| format!("completions is cut to {MAX_SHARDS}")));
    if completions > 1 {
        writer.set_because("shards", completions.min(MAX_SHARDS), "completions");
        writer.set_because("concurrency", parallelism.min(MAX_SHARDS), "parallelism");
    }
}
