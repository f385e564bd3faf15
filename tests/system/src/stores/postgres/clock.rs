//! A server whose clock jumps under running hosts.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use super::server::{self, Cluster, ask};
use crate::cases::clocks::{YEAR, assert_unharmed, start_with_much_to_lose};
use crate::harness::{self, Company, Networked, SECOND, Server, faketime, now, wait_till, wait_until};

/// Its clock is ahead by what the file `clock` beside its data directory says.
struct Adjustable(Cluster);

impl Server for Adjustable {
    fn start(dir: &Path) -> Adjustable {
        fs::write(dir.join("clock"), "+0").unwrap();
        let env = vec![
            ("LD_PRELOAD", faketime().into()),
            ("FAKETIME_TIMESTAMP_FILE", dir.join("clock").into()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("NO_FAKE_STAT", "1".into()),
        ];
        Adjustable(Cluster::start_with_env(dir, env))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        server::url(address)
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

fn set_clock_ahead(url: &str, seconds: u64) {
    let clock = Path::new(&ask(url, "SHOW data_directory")).with_file_name("clock");
    fs::write(clock.with_extension("draft"), format!("+{seconds}")).unwrap();
    fs::rename(clock.with_extension("draft"), clock).unwrap();
    let read: i64 = ask(url, "SELECT extract(epoch FROM clock_timestamp())::bigint").parse().unwrap();
    assert!(read.abs_diff(now().micros() / 1_000_000).abs_diff(seconds) < 10, "the server's clock reads {read}");
}

#[test]
fn five_seconds_a_year_ahead_harm_nothing() {
    harness::run::<Networked<Adjustable>>(Company::Shared, |fleet| {
        start_with_much_to_lose(fleet);

        set_clock_ahead(&fleet.store.url(), YEAR.as_secs());
        let jumped = now();
        fleet.start(&["newcomer"]);
        wait_until("the hosts to say so", || fleet.hosts().iter().all(|host| fleet.log(host).contains("clock")));
        fleet.cli.trigger("done", &["--input", "meanwhile"]);
        wait_till(jumped + SECOND * 5);
        set_clock_ahead(&fleet.store.url(), 0);

        let meanwhile = fleet.journal("done").wait_for(|start| start.input.is_some());
        assert!(meanwhile.slot <= now(), "{meanwhile:?}");
        assert_unharmed(fleet);
    });
}
