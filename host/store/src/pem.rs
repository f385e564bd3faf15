//! The certificates and keys that a store's URL names.

use encoding_rs::UTF_8;

/// The text of the file in the option `name`, which must hold a block with this `label`.
pub fn read(name: &str, path: &str, label: &str) -> Result<String, String> {
    let unusable = |why: String| format!("cannot use the file in the option {name}: {why}; name a PEM file");
    let bytes = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let text = UTF_8.decode(&bytes).0;
    if !text.contains(&format!("{label}-----")) {
        return Err(unusable(format!("it holds no {}", label.to_ascii_lowercase())));
    }
    Ok(text.into_owned())
}
