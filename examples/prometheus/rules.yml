# Alert rules for wasmcron. Every host reports the job gauges for the whole fleet, so max() makes one alert of them.
groups:
  - name: wasmcron
    rules:
      - alert: WasmcronFleetDown
        expr: absent(wasmcron_ready == 1)
        for: 2m
        labels: { severity: critical }
        annotations: { summary: No wasmcron host has the store and its lease }

      - alert: WasmcronJobFailing
        expr: max by (job_name) (wasmcron_job_failing) == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.job_name }} has failed, or never completes" }

      - alert: WasmcronJobHasNoHost
        expr: max by (job_name) (wasmcron_job_hosts + wasmcron_job_paused) == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "No host may run {{ $labels.job_name }}; pause it if it was removed on purpose" }

      - alert: WasmcronJobDoesNotLoad
        expr: max by (job_name) (wasmcron_job_load_errors) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The files of {{ $labels.job_name }} have errors; see wasmcron jobs" }

      # One for each job that matters, with its interval and some slack.
      - alert: WasmcronNightlyJobOverdue
        expr: time() - max by (job_name) (wasmcron_job_last_success_timestamp_seconds{job_name="billing"}) > 26 * 3600
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.job_name }} has not succeeded for 26 hours" }

      # A host's series appears with its first missed slots, and so shows no increase for them.
      - alert: WasmcronSlotsMissed
        expr: |
          sum by (job_name) (
            (wasmcron_skipped_slots_total{reason="missed"} unless last_over_time(wasmcron_skipped_slots_total[1d] offset 15m))
            or increase(wasmcron_skipped_slots_total{reason="missed"}[15m])
          ) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.job_name }} missed slots" }

      - alert: WasmcronHostsLost
        expr: sum(increase(wasmcron_takeovers_total[15m])) + sum(increase(wasmcron_leases_lost_total[15m])) > 3
        labels: { severity: warning }
        annotations: { summary: "Hosts keep dying, freezing or losing the store" }

      - alert: WasmcronStoreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(wasmcron_store_request_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: The store takes over a second to answer }
