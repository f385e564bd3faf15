# Checks the rules, with `promtool test rules rules.test.yml`.
rule_files: [rules.yml]
tests:
  - name: missed slots alert for 15 minutes, the first ones too
    interval: 1m
    input_series:
      - series: wasmcron_skipped_slots_total{job_name="report", reason="missed"}
        values: _x10 3x29 4x10
    alert_rule_test:
      - { eval_time: 5m, alertname: WasmcronSlotsMissed }
      - eval_time: 12m
        alertname: WasmcronSlotsMissed
        exp_alerts: &missed
          - exp_labels: { job_name: report, severity: warning }
            exp_annotations: { summary: report missed slots }
      - { eval_time: 30m, alertname: WasmcronSlotsMissed }
      - { eval_time: 42m, alertname: WasmcronSlotsMissed, exp_alerts: *missed }
