//! The custom sections that a host reads from a handler.

/// Appends a file that the handler can read at `path`, which is absolute.
pub fn add_file(wasm: &mut Vec<u8>, path: &str, content: &[u8]) {
    let mut section = Vec::new();
    write_with_length(&mut section, path.as_bytes());
    section.extend(content);
    append(wasm, "wasmcron.file", &section);
}

/// Like [`add_file`], for a file that is seldom read: the handler is smaller, and so is a host that has loaded it.
pub fn add_deflated_file(wasm: &mut Vec<u8>, path: &str, content: &[u8]) {
    /// Hosts inflate none that is larger.
    const MAX_BYTES: usize = 1 << 20;
    const LEVEL: u8 = 3;
    if content.len() > MAX_BYTES || path.ends_with(".gz") {
        return add_file(wasm, path, content);
    }
    let mut section = Vec::new();
    write_with_length(&mut section, path.as_bytes());
    write_length(&mut section, content.len());
    section.extend(miniz_oxide::deflate::compress_to_vec(content, LEVEL));
    append(wasm, "wasmcron.file.deflated", &section);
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
    write_length(out, bytes.len());
    out.extend(bytes);
}

fn write_length(out: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}
