//! The Lua scripts, each put together from its flags and its files.

use std::sync::LazyLock;

use redis::aio::MultiplexedConnection;
use redis::{Arg, Cmd, RedisResult, ToRedisArgs, Value};

const USUAL_ARGUMENT_BYTES: usize = 80;

pub struct Script {
    source: &'static str,
    hash: String,
}

/// With flags, the server decides before the script starts whether it may write. So a server that
/// runs out of memory or is a replica refuses all of a script, and never its second half.
macro_rules! script {
    ($name:ident, $flags:literal, $($file:literal),+) => {
        pub static $name: LazyLock<Script> = LazyLock::new(|| {
            let source = concat!("#!lua", $flags, "\n", $(include_str!(concat!("lua/", $file, ".lua"))),+);
            Script { source, hash: redis::Script::new(source).get_hash().to_owned() }
        });
    };
}

script!(COMMIT, "", "keys", "permissions", "prelude", "upgraded", "indexes", "commit");
// A full server can still be connected to and upgraded, and takes what makes room in it.
script!(COMMIT_TO_RESERVE, " flags=allow-oom", "keys", "permissions", "prelude", "upgraded", "indexes", "commit");
script!(PRUNE, " flags=allow-oom", "keys", "permissions", "prelude", "upgraded", "indexes", "prune");
script!(SETUP, " flags=allow-oom", "keys", "permissions", "setup");
script!(UPGRADE, " flags=allow-oom", "keys", "permissions", "prelude", "indexes", "running", "upgrade");
script!(FORMAT, " flags=no-writes", "keys", "prelude", "format");
script!(POLL, " flags=no-writes", "keys", "prelude", "poll");
script!(RECORDS, " flags=no-writes", "keys", "prelude", "records");
script!(RUNS, " flags=no-writes", "keys", "prelude", "runs");
script!(HISTORY, " flags=no-writes", "keys", "prelude", "running", "history");
script!(ATTACHMENTS, " flags=no-writes", "keys", "prelude", "attachments");

/// The keys that every script declares. It derives the others from the first.
pub struct Keys {
    pub format: String,
    /// Never exists. A cluster node refuses a script with a missing key while the slot is moving,
    /// so no script meets a namespace that is half here and half there.
    missing: String,
}

impl Keys {
    pub fn of(namespace: &str) -> Keys {
        Keys { format: format!("wasmcron:{{{namespace}}}:format"), missing: format!("wasmcron:{{{namespace}}}:none") }
    }
}

/// A script with its arguments.
pub struct Call {
    script: &'static Script,
    command: Cmd,
}

impl Call {
    /// `room` is a guess at the number of arguments.
    pub fn new(script: &'static Script, keys: &Keys, room: usize) -> Call {
        let mut command = Cmd::with_capacity(room, room * USUAL_ARGUMENT_BYTES);
        command.arg("EVALSHA").arg(&script.hash).arg(2).arg(&keys.format).arg(&keys.missing);
        Call { script, command }
    }

    pub fn arg(&mut self, argument: impl ToRedisArgs) -> &mut Call {
        self.command.arg(argument);
        self
    }

    /// Sends the source only to a server that does not have it, which then keeps it.
    pub async fn send(&self, connection: &mut MultiplexedConnection) -> RedisResult<Value> {
        match self.command.query_async(connection).await {
            Err(error) if error.code() == Some("NOSCRIPT") => {
                let mut command = redis::cmd("EVAL");
                command.arg(self.script.source);
                for argument in self.command.args_iter().skip(2) {
                    if let Arg::Simple(bytes) = argument {
                        command.arg(bytes);
                    }
                }
                command.query_async(connection).await
            }
            reply => reply,
        }
    }
}
