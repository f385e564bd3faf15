//! A plain WASI command, with no SDK. It builds for both `wasm32-wasip2` and `wasm32-wasip1`.
//!
//! Prints `arg: TEXT` for each argument (the program's name first), `env: NAME=VALUE` for each variable and
//! `stdin: TEXT` for each line of its input. Given `exit:N`, it then prints `exiting with N` to standard error and
//! exits with that status.

use std::{env, io, process};

fn main() -> io::Result<()> {
    for arg in env::args() {
        println!("arg: {arg}");
    }
    for (name, value) in env::vars() {
        println!("env: {name}={value}");
    }
    for line in io::stdin().lines() {
        println!("stdin: {}", line?);
    }
    if let Some(status) = env::args().find_map(|arg| arg.strip_prefix("exit:")?.parse().ok()) {
        eprintln!("exiting with {status}");
        process::exit(status);
    }
    Ok(())
}
