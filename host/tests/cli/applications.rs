//! The token for applications.

use serde_json::Value;

use crate::handlers;
use crate::site::{Site, finish, string};

/// What is open to an application. The test holds every other route of the API to be closed.
const OPEN: &[&str] = &[
    "delete /api/v1/jobs/{job}/schedules/{key}",
    "get /api/v1/jobs/{job}",
    "get /api/v1/jobs/{job}/logs",
    "get /api/v1/jobs/{job}/runs",
    "get /api/v1/jobs/{job}/schedules",
    "get /api/v1/jobs/{job}/schedules/{key}",
    "get /api/v1/jobs/{job}/why",
    "get /api/v1/next",
    "get /api/v1/runs/{run}",
    "get /api/v1/runs/{run}/logs",
    "post /api/v1/jobs/{job}/cancel",
    "post /api/v1/jobs/{job}/schedules",
    "post /api/v1/jobs/{job}/schedules/{key}/pause",
    "post /api/v1/jobs/{job}/schedules/{key}/resume",
    "post /api/v1/jobs/{job}/trigger",
    "put /api/v1/jobs/{job}/schedules/{key}",
];

/// The status and the body.
pub fn ask(site: &Site, token: &str, method: &str, url: &str, body: &str) -> (u16, String) {
    let (method, bearer) = (method.to_uppercase(), format!("Authorization: Bearer {token}"));
    let mut curl = site.program("curl", &["-qs", "-m", "60", "-w", "%{http_code}", "-X", &method, "-H", &bearer, url]);
    let output = finish(curl.env("PATH", std::env::var("PATH").unwrap()).args(["-d", body])).stdout;
    let (body, status) = output.split_at(output.len() - 3);
    (status.parse().unwrap(), body.to_owned())
}

#[test]
fn a_token_reaches_only_the_open_routes_of_its_own_jobs() {
    let site = Site::new();
    for job in ["remind", "report", "payroll"] {
        site.job(job, handlers::hello(), "");
    }
    site.write("tokens", "shop:remind, report\r\n\nbooks:payroll\n");
    let (_host, address) = site.server(&["--token", "master", "--app-token-file", "tokens"]);
    let ask = |token, method: &str, path: &str, body| ask(&site, token, method, &format!("{address}{path}"), body);
    let json = |(status, body): (u16, String)| serde_json::from_str::<Value>(&body).ok().filter(|_| status == 200);

    let later = r#"{"in": "1h", "key": "k"}"#;
    let own = json(ask("shop", "post", "/api/v1/jobs/remind/trigger", later)).unwrap();
    let foreign = json(ask("books", "post", "/api/v1/jobs/payroll/trigger", later)).unwrap();

    let (document, mut open) = (json(ask("master", "get", "/api/v1/openapi.json", "")).unwrap(), Vec::new());
    for (pattern, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            // A route that is open answers that this request is bad, and so changes nothing.
            let status = |job, run: &Value| {
                let path = pattern.replace("{job}", job).replace("{run}", string(&run["id"])).replace("{key}", "k");
                ask("shop", method, &format!("{path}?unknown=1"), "").0
            };
            match (status("report", &own), status("payroll", &foreign)) {
                (403, 403) => continue,
                (400, 403) if pattern.contains("{job}") => {}
                (400, 404) if pattern.contains("{run}") => {}
                (400, 400) if !pattern.contains('{') => {}
                statuses => panic!("{method} {pattern}: {statuses:?}"),
            }
            open.push(format!("{method} {pattern}"));
        }
    }
    open.sort();
    assert_eq!(open, OPEN);
    for path in ["/", "/jobs/remind", "/editor", "/metrics", "/api/v1/nothing"] {
        assert_eq!([ask("shop", "get", path, "").0, ask("shop", "post", path, "").0], [403, 403], "{path}");
    }

    let listed = json(ask("shop", "get", "/api/v1/jobs/remind/runs", "")).unwrap();
    assert_eq!(listed[0]["id"], own["id"]);
    assert!(!ask("shop", "get", "/api/v1/jobs/remind/runs?job=payroll", "").1.contains(string(&foreign["id"])));
    assert_eq!(ask("shop", "post", "/api/v1/jobs/remind/cancel", r#"{"key": "k"}"#).0, 200);
    assert_eq!(site.json(&["runs", "remind"])[0]["status"], "cancelled");
    assert_eq!(site.json(&["runs", "payroll"])[0]["status"], "waiting");
}

#[test]
fn a_bad_token_stops_the_host_and_is_not_repeated() {
    let site = Site::new();
    for (flags, message) in [
        (&["--app-token", "hunter2:a"][..], "--app-token needs a token"),
        (&["--token", "t", "--app-token", "hunter2"], "write each as TOKEN:JOB,JOB"),
        (&["--token", "t", "--app-token", "hunter2:"], "write each as TOKEN:JOB,JOB"),
        (&["--token", "t", "--app-token", ":hunter2"], "is empty"),
        (&["--token", "hunter2", "--app-token", "hunter2:a"], "must differ"),
    ] {
        let output = site.run(&[&["run", "--listen", "127.0.0.1:0"], flags].concat());
        assert!(output.status == 2 && output.stderr.contains(message), "{output:?}");
        assert!(!output.stderr.contains("hunter2"), "{output:?}");
    }
}
