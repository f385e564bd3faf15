//! What `./tests/run` built or installed for these tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use super::process::bind_to_this_thread;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Cargo's target directory, in which this program is `PROFILE/deps/NAME`.
fn target() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned()
}

/// A file in the target directory that must be there.
pub fn built(path: impl AsRef<Path>) -> PathBuf {
    let path = target().join(path);
    assert!(path.exists(), "{} is missing; ./tests/run builds it", path.display());
    path
}

#[derive(Clone, Copy)]
pub enum Guest {
    /// Does what its arguments say: see `tests/handlers/probe`.
    Probe,
    /// Other code that does the same, and whose records carry the tag `second`.
    SecondProbe,
    Command,
    Preview1Command,
    Hello,
    Import,
    Batch,
    Pipeline,
    /// Sends the requests that its input lists: see `tests/handlers/fetch`.
    Fetch,
    /// Uses sockets as its input says: see `tests/handlers/tcp`.
    Tcp,
    /// Uses files as its input says: see `tests/handlers/files`.
    Files,
}

impl Guest {
    const ALL: [Guest; 11] = [
        Guest::Probe,
        Guest::SecondProbe,
        Guest::Command,
        Guest::Preview1Command,
        Guest::Hello,
        Guest::Import,
        Guest::Batch,
        Guest::Pipeline,
        Guest::Fetch,
        Guest::Tcp,
        Guest::Files,
    ];

    pub fn bytes(self) -> Vec<u8> {
        let read = |target, name| fs::read(built(format!("guests/wasm32-{target}/guest/{name}.wasm"))).unwrap();
        match self {
            Guest::Probe => read("wasip2", "probe"),
            Guest::SecondProbe => {
                let (mut bytes, tag) = (Guest::Probe.bytes(), b"probe-tag:original");
                let at = bytes.windows(tag.len()).position(|window| window == tag).expect("the probe has a tag");
                bytes[at..at + tag.len()].copy_from_slice(b"probe-tag:second  ");
                bytes
            }
            Guest::Command => read("wasip2", "command"),
            Guest::Preview1Command => read("wasip1", "command"),
            Guest::Hello => read("wasip2", "hello"),
            Guest::Import => read("wasip2", "import"),
            Guest::Batch => read("wasip2", "batch"),
            Guest::Pipeline => read("wasip2", "pipeline"),
            Guest::Fetch => read("wasip2", "fetch"),
            Guest::Tcp => read("wasip2", "tcp"),
            Guest::Files => read("wasip2", "files"),
        }
    }
}

/// The binary under test, cut off from the caller's own settings.
pub fn wasmcron() -> Command {
    let named = env::var_os("TEST_BINARY").map(|path| repository().join(path));
    let mut command = Command::new(built(named.unwrap_or("debug/wasmcron".into())));
    command.env_clear().env("WASMCRON_LISTEN", "off").env("XDG_CACHE_HOME", target().join("system-tests/cache"));
    bind_to_this_thread(&mut command);
    command
}

/// Fills the compile cache before the first case, so that no case competes with a compiler.
pub(super) fn compile_guests() {
    static DONE: OnceLock<()> = OnceLock::new();
    DONE.get_or_init(|| {
        let dir = tempfile::tempdir().unwrap();
        for (number, guest) in Guest::ALL.into_iter().enumerate() {
            fs::write(dir.path().join(format!("guest{number}.wasm")), guest.bytes()).unwrap();
        }
        let output = wasmcron().arg("check").arg(dir.path()).output().unwrap();
        assert!(output.status.success(), "the guests do not load: {}", String::from_utf8_lossy(&output.stderr));
    });
}

/// The library that shifts a process's wall clock.
pub fn faketime() -> PathBuf {
    let roots = [PathBuf::from("/"), repository().join(".tools/root")];
    let dirs = [format!("usr/lib/{}-linux-gnu", env::consts::ARCH), "usr/lib64".into(), "usr/lib".into()];
    let places = roots.iter().flat_map(|root| dirs.iter().map(move |dir| root.join(dir)));
    let found = places.map(|dir| dir.join("faketime/libfaketime.so.1")).find(|library| library.exists());
    found.expect("libfaketime is missing; ./tests/run installs it")
}
