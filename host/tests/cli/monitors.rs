//! The addresses at which monitors ping.

use serde_json::Value;

use crate::applications::ask;
use crate::site::{Site, assert_has, list, string};

const UUID: &str = "0f6e1c2a-7b1d-4c55-9a3e-5d2b8c7a9e10";

#[test]
fn a_uuid_stays_with_the_monitor_that_had_it_first_and_each_page_shows_an_address_that_works() {
    let (site, with_uuid) = (Site::new(), format!("monitor.uuid = '{UUID}'"));
    site.write("jobs/older.toml", "[monitor]");
    let (_host, address) = site.server(&["--token", "all", "--read-token", "look", "--ping-key", "the-key"]);
    let get = |token: &str, path: &str| ask(&site, token, "get", &format!("http://{address}{path}"), "");
    site.write("jobs/owner.toml", &with_uuid);
    site.until(&["jobs"], |jobs| jobs[1]["hosts"][0].is_string());
    site.write("jobs/another.toml", &with_uuid).write("jobs/older.toml", &with_uuid);
    let has_error = |job: &Value| job["errors"][0].is_object();
    let jobs = site.until(&["jobs"], |jobs| has_error(&jobs[0]) && has_error(&jobs[1]));
    assert_has(string(&jobs[1]["errors"][0]["message"]), "older has the monitor.uuid of owner, which gets the pings");

    for (job, path) in [("owner", format!("/ping/{UUID}")), ("older", "/ping/the-key/older".to_owned())] {
        assert_has(&get("all", &format!("/jobs/{job}")).1, &path);
        assert!(!get("look", &format!("/jobs/{job}")).1.contains(&path));
        assert_eq!(get("none", &format!("{path}/fail")), (200, "OK".to_owned()));
    }
    let failing = Vec::from_iter(list(&site.json(&["jobs"])).iter().map(|job| job["failing"] == true));
    assert_eq!(failing, [false, true, true]);
}
