//! The custom sections that a host reads from a handler.

/// Appends a file that the handler can read at `path`, which is absolute.
pub fn add_file(wasm: &mut Vec<u8>, path: &str, content: &[u8]) {
    let mut section = Vec::new();
    write_with_length(&mut section, path.as_bytes());
    section.extend(content);
    append(wasm, "wasmcron.file", &section);
}

/// Appends a custom section to a module or a component.
pub fn append(wasm: &mut Vec<u8>, name: &str, content: &[u8]) {
    let mut section = Vec::new();
    write_with_length(&mut section, name.as_bytes());
    section.extend(content);
    wasm.push(0);
    write_with_length(wasm, &section);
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
