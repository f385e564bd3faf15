//! Each CronJob in a file of manifests becomes a job file.

mod container;
mod fields;
mod yaml;

use serde_json::Value;
use wasmcron_schedule::{Options, Schedule};

use crate::toml_writer::TomlWriter;
use crate::{File, Import, Names, Remark};
use fields::Fields;

const JOB: &str = "spec/jobTemplate/spec";
const POD: &str = "spec/jobTemplate/spec/template/spec";
const MAX_RETRIES: u32 = 1_000;
const MAX_SHARDS: u32 = 1_024;

/// YAML or JSON, with one document or many, and with lists. It takes nothing if a CronJob is invalid.
pub fn import(text: &str) -> Result<Import, Vec<Remark>> {
    let documents = yaml::documents(text).map_err(|error| vec![error])?;
    let (mut import, mut errors, mut names) = (Import::default(), Vec::new(), Names::default());
    let mut secrets = container::Secrets::new();
    for object in documents.into_iter().flat_map(objects) {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or("?").to_owned();
        let (kind, name) = (text("/kind"), text("/metadata/name"));
        if object["kind"].is_null() {
            errors.push(Remark::new("", "a document has no kind; is this what `kubectl get cronjobs -o yaml` prints?"));
            break;
        }
        let place = format!("{kind} {name}");
        if !kind.eq_ignore_ascii_case("CronJob") {
            import.notes.push(Remark::new(place, "it is no CronJob, so it is left out"));
            continue;
        }
        let (job, mut fields, mut notes) = (names.claim(&name), Fields::new(object), Vec::new());
        notes.extend((job != name).then(|| format!("its job is named {job}")));
        let file = convert(&job, &mut fields, &mut secrets, &mut notes);
        errors.extend(fields.errors.into_iter().map(|message| Remark::new(&place, message)));
        import.notes.extend(notes.into_iter().map(|message| Remark::new(&place, message)));
        import.files.push(file);
        import.jobs.push(job);
    }
    if errors.is_empty() { Ok(import) } else { Err(errors) }
}

/// The items of a `CronJobList` do not repeat their kind.
fn objects(mut document: Value) -> Vec<Value> {
    let kind = document["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    match (kind, document.get_mut("items").map(Value::take)) {
        (Some(kind), Some(Value::Array(mut items))) => {
            for item in items.iter_mut().filter_map(Value::as_object_mut) {
                item.entry("kind").or_insert(kind.as_str().into());
            }
            items
        }
        _ => Vec::from_iter(Some(document).filter(|document| !document.is_null())),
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
    // To Kubernetes a `?` is a `*`, in any of its five fields.
    let has_five_fields = schedule.split_whitespace().filter(|field| !field.contains('=')).count() == 5;
    let schedule = if has_five_fields { schedule.replace('?', "*") } else { schedule };
    if let Err(error) = Schedule::parse(&schedule, Options { timezone: zone.as_deref(), ..Options::default() }) {
        fields.errors.push(format!("spec.schedule: {error}"));
    }
    if fields.flag("spec/suspend") {
        notes.push("it is suspended, so its schedule is commented out; it still runs when triggered".to_owned());
        writer.comment(&format!("schedule = {}", Value::from(with_either_day(&schedule))));
    } else {
        writer.set("schedule", with_either_day(&schedule));
    }
    match zone {
        Some(zone) => writer.set("timezone", zone),
        None if schedule.contains("TZ=") => {}
        None => writer.set_because("timezone", "UTC", "without timeZone it is the controller's, which is mostly UTC"),
    }
}

/// To Kubernetes `*/2` restricts a day field, so that either day field may match. To cron it does not.
fn with_either_day(schedule: &str) -> String {
    let mut fields: Vec<String> = schedule.split_whitespace().map(str::to_owned).collect();
    if let [.., _, _, day, _, weekday] = &mut fields[..]
        && [&day, &weekday].iter().all(|field| !["*", "?", "*/1"].contains(&field.as_str()))
    {
        (*day, *weekday) = (day.replace("*/", "1-31/"), weekday.replace("*/", "0-6/"));
    }
    fields.join(" ")
}

fn policies(fields: &mut Fields, writer: &mut TomlWriter, notes: &mut Vec<String>) {
    let overlap = match fields.text("spec/concurrencyPolicy").map(|policy| policy.to_ascii_lowercase()).as_deref() {
        None | Some("allow") => "allow",
        Some("forbid") => "skip",
        Some("replace") => "replace",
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
