use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use wasmcron_attempt::Compiler;
use wasmcron_sandbox::{Sandbox, Settings};

use crate::guests::handler;
use crate::harness::{MACHINE, attempt};

fn sandbox(cache: &Path) -> Sandbox {
    Sandbox::new(Settings { cache_dir: Some(cache.to_owned()), concurrency: 4, ..Settings::default() }).unwrap()
}

/// Loads a handler that returns `word` as a new host would, and runs it.
async fn assert_runs(cache: &Path, word: &str) {
    let sandbox = sandbox(cache);
    let handler = sandbox.load(&handler(&format!("(return (call $ok '{word}'))"))).unwrap();
    assert_eq!(MACHINE.run(&*handler, attempt(&Default::default())).await.result.as_deref(), Some(word));
}

fn files(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn only_file(dir: &Path) -> PathBuf {
    <[_; 1]>::try_from(files(dir)).unwrap()[0].clone()
}

/// A file that was written anew has another number, as long as the old one is held open.
fn inode(path: &Path) -> u64 {
    fs::metadata(path).unwrap().ino()
}

#[tokio::test]
async fn the_next_host_reuses_the_file() {
    let home = tempfile::tempdir().unwrap();
    let cache = home.path().join("deep/cache");
    assert_runs(&cache, "one").await;
    assert_eq!(fs::metadata(&cache).unwrap().mode() & 0o777, 0o700);

    let written = fs::File::open(only_file(&cache)).unwrap();
    assert_runs(&cache, "one").await;
    assert_eq!(inode(&only_file(&cache)), written.metadata().unwrap().ino());
}

#[tokio::test]
async fn handlers_that_differ_only_in_bundled_files_share_their_code() {
    let home = tempfile::tempdir().unwrap();
    let (sandbox, mut digests) = (sandbox(&home.path().join("cache")), Vec::new());
    for word in ["one", "two"] {
        let mut wasm = handler("(return (call $ok (call $read (call $open 'app/word' (i32.const 0)))))");
        wasmcron_toolchain::add_file(&mut wasm, "/app/word", word.as_bytes());
        let handler = sandbox.compile(&wasm, &mut || assert_eq!(word, "one", "it was compiled again")).unwrap();
        assert_eq!(MACHINE.run(&*handler, attempt(&Default::default())).await.result.as_deref(), Some(word));
        digests.push(handler.digest().to_owned());
    }
    assert_ne!(digests[0], digests[1]);
}

#[tokio::test]
async fn a_damaged_misplaced_or_exposed_file_is_replaced() {
    let home = tempfile::tempdir().unwrap();
    let (cache, other_cache) = (home.path().join("cache"), home.path().join("other"));
    assert_runs(&cache, "one").await;
    assert_runs(&other_cache, "two").await;
    let path = only_file(&cache);
    let good = fs::read(&path).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    let (half, misplaced) = (good[..good.len() / 2].to_vec(), fs::read(only_file(&other_cache)).unwrap());

    for (bytes, mode) in [(vec![], 0o600), (half, 0o600), (flipped, 0o600), (misplaced, 0o600), (good, 0o666)] {
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        let bad = fs::File::open(&path).unwrap();
        assert_runs(&cache, "one").await;
        assert_ne!(inode(&path), bad.metadata().unwrap().ino());
    }
}

#[tokio::test]
async fn an_unusable_directory_is_done_without() {
    let home = tempfile::tempdir().unwrap();
    fs::set_permissions(home.path(), Permissions::from_mode(0o777)).unwrap();
    assert_runs(home.path(), "one").await;
    assert!(files(home.path()).is_empty());

    fs::write(home.path().join("file"), "").unwrap();
    assert_runs(&home.path().join("file/cache"), "one").await;
}

#[tokio::test]
async fn hosts_that_race_leave_one_file_and_outlive_its_removal() {
    let home = tempfile::tempdir().unwrap();
    let (cache, wasm) = (home.path().join("cache"), handler("(return (call $ok 'one'))"));
    let hosts = [(); 4].map(|()| sandbox(&cache));
    let handlers = std::thread::scope(|scope| {
        hosts.each_ref().map(|host| scope.spawn(|| host.load(&wasm).unwrap())).map(|load| load.join().unwrap())
    });
    fs::remove_file(only_file(&cache)).unwrap();
    for handler in handlers {
        assert_eq!(MACHINE.run(&*handler, attempt(&Default::default())).await.result.as_deref(), Some("one"));
    }
}

/// A handler that returns the five bytes at 1 MiB, in a memory of this many pages.
fn interpreter(pages: u32, data: &str) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component
          (core module $main
            (memory (export "memory") {pages})
            (func (export "run") (result i32) (i32.const 16))
            (data (i32.const 16) "\00\00\00\00" "\00\00\10\00" "\05")
            {data})
          (core instance $main (instantiate $main))
          (func (export "run") (result (result string (error string)))
            (canon lift (core func $main "run") (memory (core memory $main "memory")))))"#
    ))
    .unwrap()
}

/// The result, and whether the handler had to be compiled.
async fn load_and_run(sandbox: &Sandbox, wasm: &[u8]) -> (Option<String>, bool) {
    let mut compiled = false;
    let handler = sandbox.compile(wasm, &mut || compiled = true).unwrap();
    (MACHINE.run(&*handler, attempt(&Default::default())).await.result, compiled)
}

#[tokio::test]
async fn handlers_that_differ_only_in_their_snapshots_are_compiled_once() {
    let home = tempfile::tempdir().unwrap();
    // The second has too many attempts at once to map their memories from the file.
    for concurrency in [4, 100_000] {
        let cache_dir = Some(home.path().join(concurrency.to_string()));
        let sandbox = Sandbox::new(Settings { cache_dir, concurrency, ..Settings::default() }).unwrap();
        for (pages, data, result, is_compiled) in [
            (64, r#"(data (i32.const 0x100000) "first")"#, "first", true),
            (64, r#"(data (i32.const 0x100000) "later") (data (i32.const 0x100002) "s")"#, "laser", false),
            // The rest is zeros, which a result shows as replacement characters.
            (64, r#"(data (i32.const 0x100000) "abcd") (data (i32.const 0x3fffff) "z")"#, "abcd\u{fffd}", false),
            (64, r#"(data (i32.const 0x100000) "first")"#, "first", false),
            (80, r#"(data (i32.const 0x100000) "grown")"#, "grown", true),
            (64, r#"(data (i32.const 0x100000) "coded") (func)"#, "coded", true),
            (64, r#"(data (i32.const 0x100000) "drops") (func (data.drop 1))"#, "drops", true),
            (64, r#"(data (i32.const 0x100000) "loose") (data "passive")"#, "loose", true),
        ] {
            let ran = load_and_run(&sandbox, &interpreter(pages, data)).await;
            assert_eq!(ran, (Some(result.to_owned()), is_compiled), "{data}");
        }
        let past_the_end = interpreter(64, r#"(data (i32.const 0x3fffff) "no")"#);
        assert_eq!(load_and_run(&sandbox, &past_the_end).await, (None, true));
    }
}
