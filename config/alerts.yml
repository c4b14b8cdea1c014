# Example alert rules for Prometheus. Add this file to rule_files, and name the scrape job stream-nb.
groups:
  - name: stream-nb
    rules:
      - alert: StreamNBDown
        expr: up{job="stream-nb"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the token."

      - alert: StreamNBStuck
        expr: stream_nb_loop_age_seconds > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The loop of {{ $labels.instance }} has stopped turning. Its log says what it waits for."

      - alert: StreamNBNotReady
        expr: stream_nb_ready == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot predict. It lacks labels, or is still catching up with them."

      # A backlog that shrinks is no fault.
      - alert: StreamNBFallingBehind
        expr: >
          (stream_nb_lag_records > 10000 and deriv(stream_nb_lag_records[10m]) >= 0)
          or (stream_nb_lag_bytes > 10e6 and deriv(stream_nb_lag_bytes[10m]) >= 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not catching up with its {{ $labels.stream }}."

      - alert: StreamNBDeadLetters
        expr: increase(stream_nb_dead_letters_total{reason!="tombstone"}[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sets records of its {{ $labels.stream }} aside as {{ $labels.reason }}."

      # Not the snapshot's age: none is written while nothing is learned.
      - alert: StreamNBSnapshotsFailing
        expr: increase(stream_nb_snapshot_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write snapshots. Labels that expire meanwhile are at risk."

      - alert: StreamNBExportFailed
        expr: increase(stream_nb_export_failures_total[2h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not write its export."

      - alert: StreamNBEvicting
        expr: increase(stream_nb_evicted_tokens_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has reached max_memory, and drops rare tokens."

      - alert: StreamNBAccuracyDropped
        expr: stream_nb_accuracy_dropped == 1
        labels: {severity: warning}
        annotations:
          summary: "Accuracy on {{ $labels.instance }} has dropped: the messages have changed, or labels are wrong."

      - alert: StreamNBLabelsStopped
        expr: stream_nb_labels_stopped == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had no label for an unusually long time."
