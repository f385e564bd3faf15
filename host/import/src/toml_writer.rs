//! A job file, line by line. Whatever a value or a comment holds, it stays that.

use toml::Value;

#[derive(Default)]
pub struct TomlWriter(pub String);

impl TomlWriter {
    pub fn line(&mut self, text: &str) {
        self.0.extend([text, "\n"]);
    }

    pub fn blank(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.line("");
        }
    }

    pub fn comment(&mut self, text: &str) {
        let text = text.replace(|c: char| c.is_control() && c != '\t', " ");
        self.line(format!("{}{text}", if text.starts_with('#') { "" } else { "# " }).trim_end());
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.line(&format!("{key} = {}", value.into()));
    }

    /// Sets a key, with the reason in a comment beside it.
    pub fn set_because(&mut self, key: &str, value: impl Into<Value>, why: &str) {
        self.line(&format!("{:<26} # {why}", format!("{key} = {}", value.into())));
    }

    pub fn set_variables<'a>(&mut self, variables: impl IntoIterator<Item = (&'a String, &'a String)>) {
        for (name, value) in variables {
            let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            // A string as JSON writes it is one line, and valid as a key.
            let name = if is_bare { name.clone() } else { serde_json::Value::from(name.as_str()).to_string() };
            self.set(&format!("env.{name}"), value.as_str());
        }
    }
}

/// Why a job file cannot set this variable, if it cannot.
pub fn reserved(name: &str) -> Option<String> {
    let is_malformed = name.is_empty() || name.contains(|c: char| c == '=' || c.is_control());
    (is_malformed || name.starts_with("WASMCRON_")).then(|| format!("the variable {name:?} cannot be set; rename it"))
}
