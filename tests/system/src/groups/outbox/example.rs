//! `examples/appointments`, as its own text says to run it.

use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::clients::{curl, succeed};
use crate::harness::{self, Company, Process, SECOND, free_port, now, repository, wait_until};
use crate::stores::sqlite::Sqlite;

#[test]
fn reminders_move_with_their_appointments_and_each_customer_gets_reports() {
    harness::run::<Sqlite>(Company::Shared, |fleet| {
        let (example, file) = (repository().join("examples/appointments"), fleet.jobs.path().with_file_name("app.db"));
        let app = |command: &str| {
            let mut python = Command::new("python3");
            python.arg(example.join("app.py")).arg(command).arg(&file);
            python
        };
        succeed(&mut app("migrate"), &super::ddl("sqlite"));
        let port = free_port();
        let _server = Process::start(app("serve").arg(port.to_string()), &file.with_extension("log"));
        wait_until("the application to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let url = |path: &str| format!("http://127.0.0.1:{port}/{path}");
        let send = |method, path, body: Value| curl(&url(path), &["-X", method, "-d", &body.to_string()]).status;
        let book = |path, customer, at: &str| send("PUT", path, json!({"customer": customer, "at": at}));
        let messages = |customer| -> Vec<String> {
            serde_json::from_value(curl(&url(&format!("messages/{customer}")), &[]).json()).unwrap()
        };

        // No host is running yet, and the application does not notice.
        let (far, near) = ("2099-01-04T09:00:00Z", (now() + SECOND * 3_600).to_string());
        let statuses = [
            send("PUT", "customers/ada", json!({"report": "* * * * * *", "timezone": "Europe/London"})),
            send("PUT", "customers/bob", json!({"report": "0 9 1 1 *", "timezone": "Asia/Tokyo"})),
            book("appointments/dentist", "bob", far),
            book("appointments/dentist", "bob", &near),
            book("appointments/barber", "bob", far),
            send("DELETE", "appointments/barber", json!({})),
            book("appointments/tailor", "ada", far),
            book("appointments/florist", "nobody", &near),
            send("DELETE", "customers/ada", json!({})),
        ];
        assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 409, 409]);
        for variable in ["WASMCRON_OUTBOX", "WASMCRON_SECRET_APP_URL"] {
            fleet.set_env(variable, format!("sqlite://{}", file.display()));
        }
        fleet.jobs.put("appointments.toml", std::fs::read(example.join("jobs/appointments.toml")).unwrap());
        fleet.start(&["a"]);

        wait_until("two reports and a reminder", || messages("ada").len() >= 2 && !messages("bob").is_empty());
        assert!(messages("ada").iter().all(|text| text == "report: 1 booked"));
        assert_eq!(messages("bob"), [format!("reminder: dentist at {near}")]);
        wait_until("each appointment's run to be as it was left", || {
            let runs: Vec<Value> = fleet.cli.json(&["runs", "remind"]);
            let mut runs =
                Vec::from_iter(runs.iter().map(|run| format!("{} {}", run["key"], run["status"]).replace('"', "")));
            runs.sort();
            runs == ["barber cancelled", "dentist succeeded", "tailor waiting"]
        });
    });
}
