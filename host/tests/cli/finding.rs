//! Finding runs and lines of logs, and retrying or cancelling all the runs that were found.

use serde_json::{Value, json};

use crate::applications::ask;
use crate::handlers;
use crate::site::{Site, assert_has, finish, list, string};

fn field(items: &Value, name: &str) -> Vec<String> {
    list(items).iter().map(|item| string(&item[name]).to_owned()).collect()
}

fn post(site: &Site, address: &str, path: &str, body: &Value) -> Value {
    site.write("body", body.to_string());
    let (status, body) = ask(site, "t", "post", &format!("{address}/api/v1{path}"), "@body");
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

/// Follows the `Link` headers from this path on.
fn pages(site: &Site, address: &str, path: &str) -> Vec<Value> {
    let (mut pages, mut next) = (Vec::new(), Some(format!("/api/v1{path}")));
    while let Some(path) = next {
        let mut curl = site.program("curl", &["-qsif", "-H", "Authorization: Bearer t", &format!("{address}{path}")]);
        let answer = finish(curl.env("PATH", std::env::var("PATH").unwrap())).stdout;
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        pages.push(serde_json::from_str(body).unwrap());
        next = head.split_once("link: <").map(|(_, rest)| rest.split_once('>').unwrap().0.to_owned());
    }
    pages
}

#[test]
fn one_filter_lists_and_retries() {
    let site = Site::new();
    site.job("fail", handlers::failing(), "retries = 0").job("echo", handlers::echo(), "");
    let host = site.host("a", &[], &["fail", "echo"]);
    for (job, key, group, day) in
        [("fail", "a", "x", 1), ("fail", "b", "y", 2), ("fail", "c", "x", 3), ("echo", "a", "x", 4)]
    {
        let (at, input) = (format!("2020-01-0{day}T00:00:00Z"), format!("order {day}"));
        site.run(&["trigger", job, "--key", key, "--group", group, "--at", &at, "--input", &input, "--wait"]);
    }
    host.stop();

    let keys = |filter: &[&str]| field(&site.json(&[&["runs"], filter].concat()), "key").concat();
    assert_eq!(field(&site.json(&["runs", "--key", "a"]), "input"), ["order 4", "order 1"]);
    assert_eq!([keys(&["--group", "x"]), keys(&["fail", "--group", "x", "--limit", "1"])], ["aca", "c"]);
    assert_eq!(keys(&["--since", "2020-01-02", "--until", "2020-01-03T00:00:00Z"]), "cb");
    assert_eq!([keys(&["--since", "1h"]), keys(&["--until", "1h"])], ["", "acba"]);
    assert_eq!([keys(&["--error", "Status: BOOM"]), keys(&["--error", "no such text"])], ["cba", ""]);
    let table = site.text(&["runs", "--key", "b"]);
    assert!(table.contains("KEY  GROUP  INPUT") && table.contains("b    y      order 2"), "{table}");
    site.fails(&["runs", "--since", "yesterday"], 2, "neither an instant nor a duration ago");
    site.fails(&["runs", "--since", "1h", "--until", "2h"], 2, "swap them");

    let ids = field(&site.json(&["runs", "fail", "--group", "x"]), "id");
    let order = ["retry", "--job", "fail", "--group", "x"];
    assert_has(&site.text(&[&order[..], &["--dry-run"]].concat()), "this would retry 2 runs of fail");
    site.fails(&order, 2, "add --yes");
    site.fails(&["retry", "--job", "fail", "--status", "succeeded", "--yes"], 2, "only failed or cancelled runs");
    site.fails(&["retry", &ids[0], "--group", "y"], 2, "name the job with --job");
    site.fails(&["cancel", &ids[0], "--dry-run"], 2, "cannot be used with");
    assert_eq!(keys(&["--status", "waiting"]), "");

    let done = site.json(&[&order[..], &["--yes"]].concat());
    assert_eq!([&done["count"], &done["finished"], &done["runs"]], [&json!(2), &json!(true), &json!([ids[1], ids[0]])]);
    assert_eq!(field(&site.json(&["runs", "--status", "waiting"]), "id"), ids);
    assert_eq!(site.json(&[&order[..], &["--yes"]].concat())["count"], 0);
    let actions = site.json(&["actions", "--limit", "2"]);
    assert_eq!(field(&actions, "action"), ["retry", "trigger"]);
    assert_eq!(actions[0]["detail"], r#"2 runs, group "x""#);
}

#[test]
fn the_past_comes_before_a_backlog_which_one_order_cancels() {
    let site = Site::new();
    site.job("remind", handlers::hello(), "");
    let (_host, address) = site.server(&["--token", "t"]);
    let past = [(); 3].map(|()| string(&site.json(&["trigger", "remind", "--wait"])["id"]).to_owned());
    let later = |n: usize| json!({"in": format!("{}h", n + 1), "key": format!("k{n}"), "group": (["x", "y"][n % 2])});
    post(&site, &address, "/jobs/remind/trigger", &json!(Vec::from_iter((0..600).map(later))));

    assert_eq!(field(&site.json(&["runs", "--limit", "3"]), "id"), Vec::from_iter(past.into_iter().rev()));
    assert_has(&site.run(&["runs"]).stderr, "--since 0s");
    assert_eq!(field(&site.json(&["runs", "--since", "0s", "--limit", "1"]), "key"), ["k599"]);
    let listed = Vec::from_iter(pages(&site, &address, "/runs?limit=100").iter().map(|page| field(page, "id")));
    assert_eq!((listed.concat().len(), std::collections::BTreeSet::from_iter(listed.concat()).len()), (603, 603));
    assert_eq!(pages(&site, &address, "/runs?group=y&limit=200&since=1h").iter().flat_map(list).count(), 300);

    assert_has(&site.run(&["cancel", "--job", "remind", "--since", "12h", "--dry-run"]).stderr, "600 future runs");
    let cancel = |body| post(&site, &address, "/jobs/remind/runs/cancel", &body);
    assert_eq!(cancel(json!({"group": "x", "dry_run": true}))["count"], 300);
    let misspelt = ask(&site, "t", "post", &format!("{address}/api/v1/jobs/remind/runs/cancel"), r#"{"grup": "x"}"#);
    assert!(misspelt.0 == 400 && misspelt.1.contains("grup"), "{misspelt:?}");
    assert_eq!(site.json(&["runs", "--status", "cancelled"]), json!([]));
    assert_eq!(cancel(json!({"group": "x"}))["count"], 300);
    let left = site.until(&["runs", "--status", "waiting", "--limit", "1000"], |runs| list(runs).len() == 300);
    assert!(field(&left, "group").iter().all(|group| group == "y"));
}

#[test]
fn successes_do_not_prune_failures() {
    let site = Site::new();
    site.job("mail", handlers::failing(), "history = 3\nretries = 0");
    let host = site.host("a", &[], &["mail"]);
    for input in ["1", "2", "3"] {
        site.run(&["trigger", "mail", "--input", input, "--wait"]);
    }
    host.stop();
    let _host = site.job("mail", handlers::hello(), "history = 3").host("a", &[], &["mail"]);
    (0..6).for_each(|_| drop(site.text(&["trigger", "mail", "--wait"])));

    site.until(&["runs", "--status", "succeeded"], |runs| list(runs).len() == 3);
    assert_eq!(field(&site.json(&["runs", "--status", "failed"]), "input"), ["3", "2", "1"]);
}

#[test]
fn logs_are_searched_by_time_and_text_through_all_runs() {
    let site = Site::new();
    site.job("echo", handlers::echo(), "");
    let (_host, address) = site.server(&["--token", "t"]);
    // The last run has the earliest slot, so only the time of its attempt finds it.
    let runs = [("apple\nPear 1", 3), ("pear 2", 2), ("plum\npear 3", 1)].map(|(input, day)| {
        site.json(&["trigger", "echo", "--input", input, "--at", &format!("2020-01-0{day}T00:00:00Z"), "--wait"])
    });
    let lines = |args: &[&str]| {
        let events = site.json(&[&["logs"], args].concat());
        Vec::from_iter(list(&events).iter().filter_map(|event| event["text"].as_str().map(str::to_owned)))
    };
    let second = |end: &str| string(&runs[1]["attempts"][0][end]);

    assert_eq!(lines(&["echo", "--grep", "PEAR"]), ["Pear 1", "pear 2", "pear 3"]);
    assert_eq!(lines(&["echo", "--since", second("started")]), ["pear 2", "plum", "pear 3"]);
    assert_eq!(lines(&["echo", "--until", second("ended"), "--grep", "pear"]), ["Pear 1", "pear 2"]);
    assert_eq!(lines(&[string(&runs[0]["id"]), "--grep", "app"]), ["apple"]);
    assert_has(&site.run(&["logs", "echo", "--until", "1d"]).stderr, "nothing in the log");
    assert_has(&site.run(&["logs", string(&runs[2]["id"])]).stderr, "input: plum\ninput: pear 3");

    // More lines than one search finds come in pages, each line once.
    site.write("many", "x\n".repeat(4_000));
    (0..3).for_each(|_| drop(site.text(&["trigger", "echo", "--input-file", "many", "--wait"])));
    let found = pages(&site, &address, "/jobs/echo/logs?since=1h");
    assert_eq!((found.len(), found.iter().flat_map(list).filter(|event| event["text"] == "x").count()), (2, 12_000));
}
