//! Declared defaults, for languages whose compilers cannot write a custom section.

const SECTION: &str = "wasmcron.defaults";

/// Appends job-file TOML to a module or a component.
pub fn declare(wasm: &mut Vec<u8>, toml: &str) {
    if toml.is_empty() {
        return;
    }
    let mut content = Vec::new();
    write_with_length(&mut content, SECTION.as_bytes());
    content.extend(toml.as_bytes());
    wasm.push(0);
    write_with_length(wasm, &content);
}

fn write_with_length(out: &mut Vec<u8>, bytes: &[u8]) {
    let mut length = bytes.len();
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    out.extend(bytes);
}
