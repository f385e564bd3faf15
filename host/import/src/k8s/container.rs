//! What a pod's first container runs.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::Fields;
use crate::toml_writer::{TomlWriter, reserved};

pub const PATH: &str = "spec/jobTemplate/spec/template/spec/containers/0";
/// What a job file takes, for its command and for its variables each.
const MAX_TEXT_BYTES: usize = 256 << 10;

/// Each secret of the hosts, with the Secret and the key that it stands for.
pub type Secrets = BTreeMap<String, (String, String)>;

/// False if the job cannot run as it is.
pub fn write(fields: &mut Fields, writer: &mut TomlWriter, known: &mut Secrets, notes: &mut Vec<String>) -> bool {
    let at = |field: &str| format!("{PATH}/{field}");
    let (mut variables, sources, left_out) = environment(fields, notes);
    let (secrets, mut is_whole) = (Vec::from_iter(sources.keys().cloned()), true);
    for (name, source) in sources {
        if *known.entry(name.clone()).or_insert(source.clone()) != source {
            notes.push(format!("another job has the secret {name} with another value; rename it in `secrets` and in the command, and take .todo off the file's name"));
            is_whole = false;
        }
    }
    let (command, args) = (fields.texts(&at("command")), fields.texts(&at("args")));
    let mut room = MAX_TEXT_BYTES;
    let words: Vec<String> = command.iter().chain(&args).map(|word| expand(word, &variables, &mut room)).collect();
    if room == 0 {
        fields.errors.push("the command is longer than 256 KiB".to_owned());
    }
    let texts = || words.iter().chain(variables.values()).flat_map(|text| references(text));
    let (filled_in, read): (BTreeSet<_>, BTreeSet<_>) = (
        texts().filter_map(|(name, by_kubelet)| by_kubelet.then_some(name)).collect(),
        texts().map(|(name, _)| name).collect(),
    );
    for name in secrets.iter().map(|name| name.to_ascii_uppercase()).filter(|name| filled_in.contains(&**name)) {
        notes.push(format!("$({name}) is not filled in, since it is a secret; read the variable in a shell instead, and take .todo off the file's name"));
        is_whole = false;
    }
    for name in left_out.iter().filter(|name| read.contains(name.as_str())) {
        notes.push(format!("the command needs {name}; give it a value, and take .todo off the file's name"));
        is_whole = false;
    }

    let image = fields.take(&at("image"));
    let image = image.as_str().unwrap_or_default();
    if command.is_empty() {
        notes.push(format!("the command is the entry point of the image {image}; put it first in `command`, and take .todo off the file's name"));
    } else {
        notes.push(format!("the image {image} is not used: the command runs on the host, which needs its programs"));
    }
    writer.set("command", words);
    fields.text(&at("workingDir")).into_iter().for_each(|dir| writer.set("workdir", dir));
    if !secrets.is_empty() {
        writer.set("secrets", secrets);
    }
    variables.entry("PATH".to_owned()).or_insert("/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin".into());
    writer.set_variables(&variables);
    fields.take(&at("name"));
    is_whole && !command.is_empty()
}

/// The names in `$NAME`, `${NAME}` and `$(NAME)`, each with whether it has the last form, which the kubelet fills in.
fn references(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.split('$').skip(1).map(|rest| {
        let mut names = rest.trim_start_matches(['(', '{']).split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        (names.next().unwrap_or_default(), rest.starts_with('('))
    })
}

/// The variables with a value, the names of secrets for those that come from one, and the names of those left out.
fn environment(fields: &mut Fields, notes: &mut Vec<String>) -> (BTreeMap<String, String>, Secrets, Vec<String>) {
    let mut left_out = Vec::new();
    let (mut variables, mut secrets, mut room) = (BTreeMap::new(), Secrets::new(), MAX_TEXT_BYTES);
    for index in 0..fields.length(&format!("{PATH}/env")) {
        let at = |field: &str| format!("{PATH}/env/{index}/{field}");
        let (name, value) = (fields.text(&at("name")).unwrap_or_default(), fields.text(&at("value")));
        let secret =
            fields.text(&at("valueFrom/secretKeyRef/name")).zip(fields.text(&at("valueFrom/secretKeyRef/key")));
        let is_upper_case = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        match (reserved(&name), secret, fields.take(&at("valueFrom")).is_null()) {
            (Some(why), ..) => notes.push(why),
            (None, Some((secret, key)), _) if is_upper_case => {
                let file = name.to_ascii_lowercase();
                notes.push(format!("{name} came from the key {key} of the Secret {secret}; put its value in the file {file} of the hosts' --secrets-dir"));
                secrets.insert(file, (secret, key));
            }
            (None, _, false) => {
                notes.push(format!("the variable {name} is left out, since its value came from the cluster"));
                left_out.push(name);
            }
            (None, _, true) => drop(variables.insert(name, expand(&value.unwrap_or_default(), &variables, &mut room))),
        }
    }
    if room == 0 {
        fields.errors.push("the variables add up to more than 256 KiB".to_owned());
    }
    (variables, secrets, left_out)
}

/// Expands text as the kubelet does: `$(NAME)` becomes its value if it has one, and `$$` becomes `$`.
fn expand(text: &str, variables: &BTreeMap<String, String>, room: &mut usize) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$').filter(|_| expanded.len() < *room) {
        let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(')'));
        let known = reference.and_then(|(name, after)| Some((variables.get(name)?.as_str(), after)));
        let value;
        (value, rest) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        expanded.extend([before, value]);
    }
    *room = room.saturating_sub(expanded.len() + rest.len());
    expanded + rest
}
