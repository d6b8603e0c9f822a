# Prometheus alert rules for Decant. Name this file under rule_files, and scrape each `decant worker --metrics`.
# Every worker reports every job of its Temporal namespace, so the rules take one value for each job.
groups:
  - name: decant
    rules:
      - alert: DecantJobFailed
        expr: max by (namespace, job_name) (decant_job_failed) == 1
        labels: { severity: warning }
        annotations:
          summary: The last run of {{ $labels.job_name }} did not succeed.
          description: "For its error, run: decant status {{ $labels.job_name }}"

      - alert: DecantJobOverdue
        expr: max by (namespace, job_name) (decant_job_overdue) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} is overdue."
          description: "For its last success, run: decant status {{ $labels.job_name }}"

      - alert: DecantJobMissingDates
        expr: |
          max by (namespace, job_name) (decant_job_missing_dates) > 0
            unless max by (namespace, job_name) (decant_job_failed) == 1
        labels: { severity: warning }
        annotations:
          summary: An earlier run of {{ $labels.job_name }} failed, and its date is not loaded.
          description: "For the dates, run: decant status {{ $labels.job_name }}"

      - alert: DecantJobWaitingForWorker
        expr: max by (namespace, job_name) (decant_job_waiting_for_worker) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A run of {{ $labels.job_name }} has no worker.
          description: "For its task queue, run: decant status {{ $labels.job_name }}"

      - alert: DecantBackingOff
        expr: sum by (database, cause) (decant_splits_backing_off) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Runs on {{ $labels.database }} keep backing off ({{ $labels.cause }}).
          description: They copy nothing until the server or its replicas recover.

      # Without this one, the others would fall silent when the last worker stops or loses Temporal.
      - alert: DecantNotReporting
        expr: |
          time() - max by (namespace) (last_over_time(decant_jobs_checked_timestamp_seconds[1d])) > 300
            or absent_over_time(decant_jobs_checked_timestamp_seconds[1d])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Decant worker reports on the saved jobs.
          description: Check that a worker runs with --metrics, is scraped, and can reach Temporal.
