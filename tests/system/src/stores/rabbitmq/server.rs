//! One RabbitMQ node, with a port mapper of its own.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::harness::{Certificates, Process, free_port, repository, wait_for, wait_until};

/// As docs/stores.md lists them.
const LEAST_PRIVILEGES: [&str; 3] = [r"^wasmcron\.", r"^amq\.default$", r"^wasmcron\."];

/// Each has the password `hunter2/@`, and these permissions to configure, write and read in the virtual host `jobs`.
const USERS: [(&str, [&str; 3]); 4] = [
    ("cron", LEAST_PRIVILEGES),
    ("no-configure", ["^$", ".*", ".*"]),
    ("no-write", [".*", "^$", ".*"]),
    ("no-read", [".*", ".*", "^$"]),
];

pub struct Node {
    dir: PathBuf,
    pub address: SocketAddr,
    pub tls_address: SocketAddr,
    pub certificates: Certificates,
    mapper_port: u16,
    distribution_port: u16,
    process: Option<Process>,
    _mapper: Process,
}

impl Node {
    pub fn start(dir: &Path) -> Node {
        let dir = dir.join("rabbitmq");
        fs::create_dir_all(&dir).unwrap();
        // Another test may take a port before the server does.
        let started = (0..3).find_map(|_| Some(Node::prepare(&dir)).and_then(|mut node| node.launch().then_some(node)));
        started.unwrap_or_else(|| panic!("RabbitMQ does not start: {}", log(&dir)))
    }

    /// After a `kill -9`. The node must have a stream.
    pub fn restart(&mut self) {
        wait_until("the server to save the name of its stream coordinator", || self.has_saved_coordinator());
        self.process = None;
        wait_for("the server to start again", || self.launch().then_some(()));
    }

    /// RabbitMQ 3.10 starts the coordinator with a node's first stream, and saves its name about a second after it has
    /// confirmed that stream. Killed before that, it never starts the stream again, whatever its clients do.
    fn has_saved_coordinator(&self) -> bool {
        let table = fs::read(self.dir.join("data/rabbit@localhost/coordination/rabbit@localhost/names.dets")).unwrap();
        // The third word of the file is 1 once a save is complete.
        let is_complete = table.get(8..12) == Some(&[0, 0, 0, 1]);
        is_complete && String::from_utf8_lossy(&table).contains("rabbit_stream_coordinator")
    }

    fn prepare(dir: &Path) -> Node {
        let [address, tls_address] = [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
        let certificates = Certificates::make();
        let [ca, cert, key] = ["ca.pem", "node.pem", "node.key"].map(|name| certificates.file(name));
        let settings = format!(
            "listeners.tcp.1 = {address}\nlisteners.ssl.1 = {tls_address}\nssl_options.cacertfile = {ca}\n\
             ssl_options.certfile = {cert}\nssl_options.keyfile = {key}\nssl_options.verify = verify_peer\n\
             ssl_options.fail_if_no_peer_cert = true\ndistribution.listener.interface = 127.0.0.1\n\
             log.connection.level = error\nload_definitions = {}/definitions.json\n",
            dir.display()
        );
        fs::write(dir.join("rabbitmq.conf"), settings).unwrap();
        let definitions = json!({
            "vhosts": [{"name": "jobs"}, {"name": "closed"}],
            "users": USERS.map(|(name, _)| json!({"name": name, "password": "hunter2/@", "tags": ""})),
            "permissions": USERS.map(|(user, [configure, write, read])| {
                json!({"user": user, "vhost": "jobs", "configure": configure, "write": write, "read": read})
            }),
        });
        fs::write(dir.join("definitions.json"), definitions.to_string()).unwrap();

        // The node would start one that outlives it.
        let (mapper_port, mut mapper) = (free_port(), Command::new(Installation::find().programs.join("epmd")));
        mapper.args(["-address", "127.0.0.1", "-port", &mapper_port.to_string()]);
        let _mapper = Process::start(&mut mapper, &dir.with_extension("log"));
        let (dir, distribution_port) = (dir.to_owned(), free_port());
        Node { dir, address, tls_address, certificates, mapper_port, distribution_port, process: None, _mapper }
    }

    /// Returns whether it came up. Debian's scripts work only where they were installed, and leave a shell between.
    fn launch(&mut self) -> bool {
        let Installation { erlang, programs, plugins } = Installation::find();
        let mut command = Command::new(programs.join("erlexec"));
        // Few threads, none of which spins: the hosts need the cores.
        command.args(
            "-noinput -s rabbit boot -boot start_sasl +S 1 +SDio 1 +sbwt none +sbwtdcpu none +sbwtdio none".split(' '),
        );
        command.args(["-syslog", "logger", "[]", "-kernel", "prevent_overlapping_partitions", "false"]);
        command.current_dir(&self.dir).env_clear().envs([
            ("ROOTDIR", &erlang),
            ("BINDIR", &programs),
            ("ERL_LIBS", &plugins),
            ("HOME", &self.dir),
            ("RABBITMQ_PLUGINS_DIR", &plugins),
            ("RABBITMQ_MNESIA_BASE", &self.dir.join("data")),
            ("RABBITMQ_LOG_BASE", &self.dir),
            ("RABBITMQ_CONFIG_FILE", &self.dir.join("rabbitmq.conf")),
            ("RABBITMQ_CONF_ENV_FILE", &self.dir.join("none")),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", &self.dir.join("none.config")),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", &self.dir.join("plugins")),
        ]);
        command.envs([
            ("PATH", "/usr/bin:/bin"),
            ("LANG", "C.UTF-8"),
            ("EMU", "beam"),
            ("PROGNAME", "erl"),
            ("ERL_EPMD_ADDRESS", "127.0.0.1"),
            ("ERL_EPMD_PORT", &self.mapper_port.to_string()),
            ("RABBITMQ_DIST_PORT", &self.distribution_port.to_string()),
            ("RABBITMQ_NODENAME", "rabbit@localhost"),
            ("RABBITMQ_LOGS", "-"),
        ]);
        let starts = || log(&self.dir).matches("Server startup complete").count();
        let before = starts();
        let mut process = Process::start(&mut command, &self.dir.with_extension("log"));
        let is_up = wait_for("RabbitMQ to start", || {
            if process.status().is_some() { Some(false) } else { (starts() > before).then_some(true) }
        });
        self.process = Some(process);
        is_up
    }
}

fn log(dir: &Path) -> String {
    fs::read_to_string(dir.with_extension("log")).unwrap_or_default()
}

struct Installation {
    erlang: PathBuf,
    programs: PathBuf,
    plugins: PathBuf,
}

impl Installation {
    fn find() -> Installation {
        let versioned = |parent: &str, prefix: &str| {
            let roots = [repository().join(".tools/root"), "/".into()];
            let mut entries = roots.iter().flat_map(|root| fs::read_dir(root.join(parent))).flatten().flatten();
            let found = entries.find(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
            found.expect("RabbitMQ or Erlang is missing; ./tests/run rabbitmq installs them").path()
        };
        let runtime = versioned("usr/lib/erlang", "erts-");
        let plugins = versioned("usr/lib/rabbitmq/lib", "rabbitmq_server-").join("plugins");
        Installation { erlang: runtime.parent().unwrap().to_owned(), programs: runtime.join("bin"), plugins }
    }
}
