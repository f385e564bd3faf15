//! WASI preview 1 commands.

/// Copies its input to its output.
pub fn echo() -> Vec<u8> {
    command(
        "",
        "(loop $more
            (i32.store (i32.const 0) (i32.const 1024))
            (i32.store (i32.const 4) (i32.const 4096))
            (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
            (call $say (i32.const 1) (i32.const 1024) (i32.load (i32.const 8)))
            (br_if $more (i32.load (i32.const 4))))",
    )
}

pub fn hello() -> Vec<u8> {
    command(r"hello\n", "(call $say (i32.const 1) (i32.const 512) (i32.const 6))")
}

pub fn failing() -> Vec<u8> {
    command(r"boom\n", "(call $say (i32.const 2) (i32.const 512) (i32.const 5)) (call $exit (i32.const 3))")
}

/// Says "napping", and sleeps for an hour.
pub fn sleeper() -> Vec<u8> {
    command(
        r"napping\n",
        "(call $say (i32.const 1) (i32.const 512) (i32.const 8))
         (i32.store (i32.const 80) (i32.const 1))
         (i64.store (i32.const 88) (i64.const 3600000000000))
         (drop (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 8)))",
    )
}

pub fn spinner() -> Vec<u8> {
    command("", "(loop $ever (br $ever))")
}

fn command(text: &str, body: &str) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (memory (export "memory") 1)
            (data (i32.const 512) "{text}")
            (func $say (param $fd i32) (param $at i32) (param $length i32)
                (i32.store (i32.const 0) (local.get $at))
                (i32.store (i32.const 4) (local.get $length))
                (drop (call $write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8))))
            (func (export "_start") {body}))"#
    ))
    .unwrap()
}
