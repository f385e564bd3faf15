//! The world that WASI shows a handler: its grants, and nothing else.

use std::sync::Arc;

use wasmcron_attempt::{Context, Grants, Log, Stop, Stream};
use wasmcron_model::Outcome;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder};

use super::stdio::Output;
use crate::bounds;

pub async fn context(context: &Context, grants: &Arc<Grants>, log: &Log) -> Result<WasiCtx, Stop> {
    let mut wasi = WasiCtx::builder();
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(bounds::RANDOM_BYTES as u64);
    wasi.stdout(Output::new(log, Stream::Stdout)).stderr(Output::new(log, Stream::Stderr));
    if let Some(input) = &context.input {
        wasi.stdin(MemoryInputPipe::new(input.clone()));
    }

    if grants.dirs.is_empty() {
        return Ok(wasi.build());
    }
    // A network file system can hang, and must not take a thread of the runtime with it.
    let grants = grants.clone();
    let opened = tokio::task::spawn_blocking(move || with_dirs(wasi, &grants)).await;
    opened.map_err(|error| Stop::new(Outcome::Failed, format!("cannot open the granted directories: {error}")))?
}

fn with_dirs(mut wasi: WasiCtxBuilder, grants: &Grants) -> Result<WasiCtx, Stop> {
    for dir in &grants.dirs {
        if let Some(allowed) = &grants.dirs_within
            && dir.host.canonicalize().is_ok_and(|real| !allowed.iter().any(|allowed| real.starts_with(allowed)))
        {
            let error = format!("{} now leads out of the host's --allow-dir", dir.host.display());
            return Err(Stop::new(Outcome::Failed, error));
        }
        let (perms, key) = if dir.writable { (FsPerms::ReadWrite, "dirs") } else { (FsPerms::ReadOnly, "read_dirs") };
        wasi.preopened_dir(&dir.host, &dir.guest, perms).map_err(|error| {
            let (path, fix) = (dir.host.display(), format!("create it, or change `allow.{key}` in the job file"));
            Stop::new(Outcome::Failed, format!("cannot open the granted directory {path}: {error}; {fix}"))
        })?;
    }
    Ok(wasi.build())
}
