rule_files: [../../../dist/alerts.yml]
tests:
  - name: a job alerts once however many workers report it, and not once it has recovered
    interval: 1m
    input_series:
      - { series: 'decant_job_failed{namespace="n", job_name="orders", instance="a"}', values: 0 1 1 0 }
      - { series: 'decant_job_failed{namespace="n", job_name="orders", instance="b"}', values: 0 1 1 0 }
      - { series: 'decant_job_failed{namespace="n", job_name="fine", instance="a"}', values: 0 0 0 0 }
    alert_rule_test:
      - { eval_time: 0m, alertname: DecantJobFailed }
      - eval_time: 2m
        alertname: DecantJobFailed
        exp_alerts:
          - exp_labels: { severity: warning, namespace: n, job_name: orders }
            exp_annotations:
              summary: The last run of orders did not succeed.
              description: "For its error, run: decant status orders"
      - { eval_time: 3m, alertname: DecantJobFailed }

  - name: a missing date alerts once a later success has ended the failure's alert
    interval: 1m
    input_series:
      - { series: 'decant_job_failed{namespace="n", job_name="orders"}', values: 1 0 0 }
      - { series: 'decant_job_missing_dates{namespace="n", job_name="orders"}', values: 1 1 0 }
    alert_rule_test:
      - { eval_time: 0m, alertname: DecantJobMissingDates }
      - eval_time: 1m
        alertname: DecantJobMissingDates
        exp_alerts:
          - exp_labels: { severity: warning, namespace: n, job_name: orders }
            exp_annotations:
              summary: An earlier run of orders failed, and its date is not loaded.
              description: "For the dates, run: decant status orders"
      - { eval_time: 2m, alertname: DecantJobMissingDates }

  - name: an overdue job alerts until it is deleted
    interval: 1m
    input_series:
      - { series: 'decant_job_overdue{namespace="n", job_name="orders"}', values: 1 NaN }
    alert_rule_test:
      - eval_time: 0m
        alertname: DecantJobOverdue
        exp_alerts:
          - exp_labels: { severity: critical, namespace: n, job_name: orders }
            exp_annotations:
              summary: orders is overdue.
              description: "For its last success, run: decant status orders"
      - { eval_time: 1m, alertname: DecantJobOverdue }

  - name: only a long wait or back-off alerts
    interval: 1m
    input_series:
      - { series: 'decant_job_waiting_for_worker{namespace="n", job_name="orders"}', values: 1+0x40 }
      - { series: 'decant_splits_backing_off{database="shop", cause="lag", job_name="orders"}', values: 2+0x40 }
      - { series: 'decant_splits_backing_off{database="shop", cause="threads"}', values: 0+0x40 }
    alert_rule_test:
      - { eval_time: 14m, alertname: DecantJobWaitingForWorker }
      - eval_time: 16m
        alertname: DecantJobWaitingForWorker
        exp_alerts:
          - exp_labels: { severity: warning, namespace: n, job_name: orders }
            exp_annotations:
              summary: A run of orders has no worker.
              description: "For its task queue, run: decant status orders"
      - { eval_time: 29m, alertname: DecantBackingOff }
      - eval_time: 31m
        alertname: DecantBackingOff
        exp_alerts:
          - exp_labels: { severity: warning, database: shop, cause: lag }
            exp_annotations:
              summary: Runs on shop keep backing off (lag).
              description: They copy nothing until the server or its replicas recover.

  - name: a namespace whose last worker has gone alerts, though another has one
    interval: 1m
    input_series:
      - { series: 'decant_jobs_checked_timestamp_seconds{namespace="gone"}', values: 0+60x10 stale }
      - { series: 'decant_jobs_checked_timestamp_seconds{namespace="served"}', values: 0+60x30 }
    alert_rule_test:
      - { eval_time: 15m, alertname: DecantNotReporting }
      - eval_time: 25m
        alertname: DecantNotReporting
        exp_alerts:
          - exp_labels: { severity: critical, namespace: gone }
            exp_annotations: &silent
              summary: No Decant worker reports on the saved jobs.
              description: Check that a worker runs with --metrics, is scraped, and can reach Temporal.

  - name: so does a Prometheus that has never scraped a worker
    interval: 1m
    alert_rule_test:
      - eval_time: 6m
        alertname: DecantNotReporting
        exp_alerts: [{ exp_labels: { severity: critical }, exp_annotations: *silent }]
