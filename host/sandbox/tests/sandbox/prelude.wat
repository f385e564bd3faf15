;; The inside of every test module: WASI preview 1, and a few helpers.
;; Memory: 0 a return area, 64 an iovec, 128 a subscription, 1024 the texts, 64 KiB scratch, 2 MiB the heap.

(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_open"
  (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock_time_get (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))

(memory (export "memory") 48)
(table $table 0 funcref)
(global $heap (mut i32) (i32.const 0x200000))

(func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
  (global.get $heap)
  (global.set $heap (i32.and (i32.add (global.get $heap) (i32.add (local.get $size) (i32.const 15))) (i32.const -16))))

(func $iovec (param $at i32) (param $len i32) (result i32 i32 i32)
  (i32.store (i32.const 64) (local.get $at))
  (i32.store (i32.const 68) (local.get $len))
  (i32.const 64) (i32.const 1) (i32.const 72))

(func $write (param $fd i32) (param $at i32) (param $len i32)
  (loop $more
    (if (call $fd_write (local.get $fd) (call $iovec (local.get $at) (local.get $len))) (then unreachable))
    (local.set $at (i32.add (local.get $at) (i32.load (i32.const 72))))
    (br_if $more (local.tee $len (i32.sub (local.get $len) (i32.load (i32.const 72)))))))

(func $read (param $fd i32) (result i32 i32)
  (drop (call $fd_read (local.get $fd) (call $iovec (i32.const 0x10000) (i32.const 4096))))
  (i32.const 0x10000) (i32.load (i32.const 72)))

;; Opens a path in the first granted directory. Returns the descriptor, or exits with a failure.
(func $open (param $path i32) (param $len i32) (param $create i32) (result i32)
  (if (call $path_open (i32.const 3) (i32.const 1) (local.get $path) (local.get $len) (local.get $create)
        (select (i64.const 64) (i64.const 2) (local.get $create)) (i64.const 0) (i32.const 0) (i32.const 76))
    (then (call $exit (i32.const 1))))
  (i32.load (i32.const 76)))

(func $sleep_an_hour
  (i32.store (i32.const 144) (i32.const 1))
  (i64.store (i32.const 152) (i64.const 3_600_000_000_000))
  (drop (call $poll_oneoff (i32.const 128) (i32.const 192) (i32.const 1) (i32.const 72))))

(func $read_clock (drop (call $clock_time_get (i32.const 1) (i64.const 0) (i32.const 80))))

(func $spin (loop $again (br $again)))

;; A text of $len times the letter x.
(func $filler (param $len i32) (result i32 i32)
  (memory.fill (i32.const 0x10000) (i32.const 0x78) (local.get $len))
  (i32.const 0x10000) (local.get $len))

;; The string or list whose address and length are at $at.
(func $slice (param $at i32) (result i32 i32)
  (i32.load (local.get $at)) (i32.load offset=4 (local.get $at)))

;; Return the result of `run`.
(func $answer (param $at i32) (param $len i32) (param $failed i32) (result i32)
  (i32.store (i32.const 0) (local.get $failed))
  (i32.store (i32.const 4) (local.get $at))
  (i32.store (i32.const 8) (local.get $len))
  (i32.const 0))
(func $ok (param i32 i32) (result i32) (call $answer (local.get 0) (local.get 1) (i32.const 0)))
(func $err (param i32 i32) (result i32) (call $answer (local.get 0) (local.get 1) (i32.const 1)))
