//! Tiny handlers. All but one are WASI preview 1 commands.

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

/// Prints 125 lines of 8,000 bytes, which an attempt may, and fails.
pub fn chatterbox() -> Vec<u8> {
    command(
        "",
        "(local $lines i32)
         (memory.fill (i32.const 1024) (i32.const 120) (i32.const 8000))
         (i32.store8 (i32.const 9024) (i32.const 10))
         (loop $more
            (call $say (i32.const 1) (i32.const 1024) (i32.const 8001))
            (br_if $more (i32.lt_u (local.tee $lines (i32.add (local.get $lines) (i32.const 1))) (i32.const 125))))
         (call $exit (i32.const 1))",
    )
}

/// A component that sets so many keys of its job's state, up to 4,096, and returns so many bytes, up to 64 KiB.
pub fn hoarder(keys: usize, result: usize) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component
            (import "wasmcron:handler/state@0.1.0" (instance $state
                (export "set" (func (param "key" string) (param "value" (list u8)) (result (result (error string)))))))
            (core module $heap
                (memory (export "memory") 2)
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024)))
            (core instance $heap (instantiate $heap))
            (alias core export $heap "memory" (core memory $memory))
            (core func $set (canon lower (func $state "set") (memory $memory) (realloc (core func $heap "realloc"))))
            (core module $main
                (import "heap" "memory" (memory 2))
                (import "host" "set" (func $set (param i32 i32 i32 i32 i32)))
                (func (export "run") (result i32) (local $i i32)
                    (block $done (loop $more
                        (br_if $done (i32.eq (local.get $i) (i32.const {keys})))
                        (i32.store8 (i32.const 64) (i32.add (i32.const 48) (i32.div_u (local.get $i) (i32.const 64))))
                        (i32.store8 (i32.const 65) (i32.add (i32.const 48) (i32.rem_u (local.get $i) (i32.const 64))))
                        (call $set (i32.const 64) (i32.const 2) (i32.const 64) (i32.const 2) (i32.const 0))
                        (if (i32.load8_u (i32.const 0)) (then (return (i32.const 0))))
                        (local.set $i (i32.add (local.get $i) (i32.const 1)))
                        (br $more)))
                    (memory.fill (i32.const 65536) (i32.const 120) (i32.const {result}))
                    (i32.store (i32.const 4) (i32.const 65536))
                    (i32.store (i32.const 8) (i32.const {result}))
                    (i32.const 0)))
            (core instance $main (instantiate $main
                (with "heap" (instance $heap))
                (with "host" (instance (export "set" (func $set))))))
            (func (export "run") (result (result string (error string)))
                (canon lift (core func $main "run") (memory $memory))))"#
    ))
    .unwrap()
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
