//! The peer for queues: Graphile Worker, through `benches/graphile/peer.js`.

use std::process::Command;
use std::time::Duration;

use crate::server::Server;
use crate::{Args, Result, stopwatch};

/// The times that the script prints, on a fresh PostgreSQL that is `away`. It is `None` if the peer takes no part.
pub fn times(args: &Args, store: &str, away: Duration, command: &str, sizes: &[u32]) -> Result<Option<Vec<Duration>>> {
    if args.alone || store != "postgres" {
        return Ok(None);
    }
    let server = Server::start(store)?;
    let mut node = Command::new(&args.graphile_node);
    node.args(["benches/graphile/peer.js", command, &server.url_from(away)?]).args(sizes.iter().map(u32::to_string));
    let output = stopwatch::output(&mut node)?;
    output.lines().map(|seconds| Ok(Duration::try_from_secs_f64(seconds.parse()?)?)).collect::<Result<_>>().map(Some)
}
