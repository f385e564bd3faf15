//! The files that the binary carries, by their paths in the repository. `build.rs` chooses them.

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The files below a directory, with paths that are relative to it.
pub fn under(dir: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    FILES.iter().filter_map(move |&(path, bytes)| Some((path.strip_prefix(dir)?.strip_prefix('/')?, bytes)))
}
