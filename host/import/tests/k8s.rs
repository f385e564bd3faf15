use serde_json::{Value, json};
use wasmcron_import::k8s::import;
use wasmcron_test_kit::{cap, mangled};

const MANIFESTS: &str = r#"
kind: ConfigMap
metadata: {name: settings}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: prod}
spec:
  schedule: "30 2 * * 1-5"
  timeZone: Europe/Athens
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 10
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 600
      template:
        spec:
          restartPolicy: Never
          volumes: [{name: data}]
          containers:
            - name: main
              image: reports:1.2
              resources: {limits: {cpu: 1}}
              command: [/bin/report]
              args: ["--to", "$(TARGET)", "$$(TARGET)", "$(UNKNOWN)"]
              env:
                - {name: REGION, value: "no"}
                - {name: TARGET, value: "s3://$(REGION)"}
                - {name: API_KEY, valueFrom: {secretKeyRef: {name: keys, key: api}}}
                - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
---
"#;

fn minimal(spec: Value, container: Value) -> Value {
    let mut object = json!({"metadata": {"name": "tick"}, "spec": spec});
    object["spec"]["jobTemplate"] = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
    object
}

#[test]
fn a_cron_job_keeps_its_behaviour_and_the_rest_is_listed() {
    let import = import(MANIFESTS).unwrap();
    let mut job: Value = toml::from_str(&import.files[0].text).unwrap();
    job["env"].as_object_mut().unwrap().remove("PATH");
    let expected = json!({
        "schedule": "30 2 * * 1-5", "timezone": "Europe/Athens", "overlap": "skip", "missed": "latest",
        "catch_up": "300s", "timeout": "600s", "retries": 2, "backoff": "10s", "max_backoff": "6m", "history": 11,
        "command": ["/bin/report", "--to", "s3://no", "$(TARGET)", "$(UNKNOWN)"],
        "secrets": ["api_key"], "env": {"REGION": "no", "TARGET": "s3://no"},
    });
    assert_eq!((import.files[0].name.as_str(), job), ("report.toml", expected));
    let notes = format!("{:?}", import.notes);
    for lost in
        ["ConfigMap settings", "reports:1.2", "API_KEY", "variable POD", "container: resources\"", "pod: volumes\""]
    {
        assert!(notes.contains(lost), "{lost}: {notes}");
    }
}

#[test]
fn a_list_gives_a_file_for_each_item() {
    let items = [
        minimal(json!({"schedule": "@hourly", "suspend": true}), json!({"command": ["true"]})),
        minimal(json!({"schedule": "@hourly"}), json!({"image": "tool", "args": ["--all"]})),
    ];
    let import = import(&json!({"kind": "CronJobList", "items": items}).to_string()).unwrap();
    assert_eq!(Vec::from_iter(import.files.iter().map(|file| &file.name)), ["tick.toml", "tick-2.toml.todo"]);
    let job: Value = toml::from_str(&import.files[0].text).unwrap();
    assert_eq!(
        json!([job["schedule"], job["overlap"], job["retries"], job["timeout"]]),
        json!([null, "allow", 6, "none"])
    );
    assert!(import.notes[0].message.contains("suspended"));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    cap!();
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (text, place, cause) in [
        (MANIFESTS.replace("30 2", "61 2"), "CronJob report", "spec.schedule"),
        (MANIFESTS.replace("Forbid", "Never"), "CronJob report", "concurrencyPolicy"),
        (MANIFESTS.replace("backoffLimit: 2", "backoffLimit: -2"), "CronJob report", "backoffLimit must be"),
        (MANIFESTS.replace("\"30 2 * * 1-5\"", "*/5 * * * *"), "9", "put the value in quotes"),
        (MANIFESTS.replace("\"30 2 * * 1-5\"", "@daily"), "9", "put the value in quotes"),
        (MANIFESTS.replace("\n  ", "\n\t"), "9", "indent with spaces"),
        (MANIFESTS.replace("timeZone: ", "timeZone:\u{a0}"), "", "no-break spaces"),
        ("5 4 * * * backup.sh".to_owned(), "", "has no kind"),
        ("a: 1\n b: 2".to_owned(), "2", "not valid YAML"),
        (format!("a0: &a0 x\n{bomb}"), "", "YAML"),
        ("[".repeat(100_000), "", "YAML"),
    ] {
        let error = import(&text).unwrap_err().remove(0);
        assert!(error.place.contains(place) && error.message.contains(cause), "{error:?}");
    }
}

#[test]
fn a_stepped_day_keeps_its_meaning_and_secrets_do_not_merge() {
    let other = MANIFESTS.replace("name: report", "name: other").replace("name: keys", "name: staging");
    let import = import(&(MANIFESTS.replace("* * 1-5", "*/2 * 1") + &other)).unwrap();
    assert_eq!(toml::from_str::<Value>(&import.files[0].text).unwrap()["schedule"], "30 2 1-31/2 * 1");
    assert_eq!(import.files[1].name, "other.toml.todo");
}

#[test]
fn a_command_that_would_run_with_a_wrong_value_is_left_to_do() {
    let file = |old: &str, new: &str| import(&MANIFESTS.replace(old, new)).unwrap().files.remove(0).name;
    for argument in ["$(API_KEY)", "$(POD)", "rm -r /data/$POD", "${POD}"] {
        assert_eq!(file("$(UNKNOWN)", argument), "report.toml.todo", "{argument}");
    }
    assert_eq!(file("backoffLimit: 2", "completionMode: Indexed"), "report.toml.todo");
    assert_eq!(file("$(UNKNOWN)", "$API_KEY $PODCAST POD"), "report.toml");
}

#[test]
fn the_week_ends_on_saturday() {
    let import = import(&MANIFESTS.replace("* * 1-5", "* * 1/2")).unwrap();
    assert_eq!(toml::from_str::<Value>(&import.files[0].text).unwrap()["schedule"], "30 2 * * 1-6/2");
}

#[test]
fn a_job_that_starts_no_pod_gets_no_schedule() {
    for field in ["parallelism: 0", "completions: 0"] {
        let import = import(&MANIFESTS.replace("backoffLimit: 2", field)).unwrap();
        assert_eq!(toml::from_str::<Value>(&import.files[0].text).unwrap().get("schedule"), None);
        assert!(import.notes.iter().any(|note| note.message.contains(field)), "{import:?}");
    }
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    let text = include_str!("manifests/duplicate-key.yaml");
    let note = import(text).unwrap().notes.remove(0);
    assert!(note.place == "12" && note.message.contains("restartPolicy is repeated"), "{note:?}");
    let import = import(&text.replace("  jobTemplate:", "  schedule: '@daily'\n  jobTemplate:")).unwrap();
    assert_eq!(toml::from_str::<Value>(&import.files[0].text).unwrap()["schedule"], "@daily");
}

#[test]
fn a_template_gives_its_cron_jobs_with_the_defaults_of_its_parameters() {
    cap!();
    let text = include_str!("manifests/openshift-template.yaml");
    assert_eq!(import(text).unwrap().files[0].name, "tidy.toml");
    let text = text.replace("tidy", "${NAME}-tidy").replace("10 4 * * *", "${WHEN}").replace("busybox", "${IMAGE}");
    let text = text
        .replace("hello", "'${EMPTY}${NAME} ${HOME}'")
        .replace("  jobT", "  startingDeadlineSeconds: ${{N}}\n    jobT");
    let with = |when: &str| {
        let others = "{name: NAME, value: shop}, {name: N, value: 60}, {name: EMPTY}, {name: IMAGE, required: true}";
        import(&format!("{text}parameters: [{others}, {{name: WHEN, {when}}}]"))
    };
    let file = with("value: '@daily'").unwrap().files.remove(0);
    let job: Value = toml::from_str(&file.text).unwrap();
    assert_eq!(
        json!([file.name, job["schedule"], job["catch_up"], job["command"]]),
        json!(["shop-tidy.toml", "@daily", "60s", ["echo", "shop ${HOME}"]])
    );
    let file = with("required: true").unwrap().files.remove(0);
    assert!(file.name == "shop-tidy.toml.todo" && file.text.contains("parameter WHEN has no value"), "{file:?}");

    let parameters = [json!({"name": "A", "value": "a".repeat(10_000)})];
    let bomb = json!({"kind": "Template", "objects": ["${A}".repeat(10_000)], "parameters": parameters});
    assert!(import(&bomb.to_string()).unwrap_err()[0].message.contains("over 8 MiB"));
}

#[test]
fn a_question_mark_is_a_star() {
    let import = import(&MANIFESTS.replace("* * 1-5", "? ? 1-5")).unwrap();
    assert_eq!(toml::from_str::<Value>(&import.files[0].text).unwrap()["schedule"], "30 2 * * 1-5");
}

#[test]
fn a_value_without_quotes_stays_as_it_was_typed() {
    let env = |text: &str| toml::from_str::<Value>(&import(text).unwrap().files[0].text).unwrap()["env"].take();
    for typed in ["no", "1.10", "007", "0x10", "1e3", "True", "12345678901234567890123", "2027-03-01"] {
        assert_eq!(env(&format!("# καλή\n{}", MANIFESTS.replace("\"no\"", typed)))["REGION"], typed);
    }
    let shared = MANIFESTS.replace("namespace: prod", "a: &a 1.10, b: &b {value: 1.20}");
    assert_eq!(env(&shared.replace("\"no\"", "*a"))["REGION"], "1.10");
    assert_eq!(env(&shared.replace("value: \"no\"", "<<: *b"))["REGION"], "1.20");
}

#[test]
fn arbitrary_text_is_refused_or_gives_valid_toml() {
    cap!();
    let imports: Vec<_> = mangled(&[MANIFESTS], 1_000).filter_map(|text| import(&text).ok()).collect();
    assert!((100..900).contains(&imports.len()), "{}", imports.len());
    for file in imports.iter().flat_map(|import| &import.files) {
        assert!(toml::from_str::<Value>(&file.text).is_ok() && !file.name.contains('/'), "{file:?}");
    }
}
