rule_files: [../../../config/alerts.yml]

tests:
  - name: a sound worker raises nothing, even while it works off a backlog
    interval: 1m
    input_series:
      - {series: 'up{job="stream-nb"}', values: 1x60}
      - {series: stream_nb_loop_age_seconds, values: 0.05x60}
      - {series: stream_nb_ready, values: 0 0 1x58}
      - {series: stream_nb_lag_records, values: 900000-10000x60}
      - {series: stream_nb_dead_letters_total, values: 3x60}
      - {series: stream_nb_snapshot_failures_total, values: 1x60}
      - {series: stream_nb_export_failures_total, values: 0+0x60}
      - {series: stream_nb_evicted_tokens_total, values: 0+0x60}
      - {series: stream_nb_accuracy_dropped, values: 0+0x60}
      - {series: stream_nb_labels_stopped, values: 0+0x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 45m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="stream-nb"}', values: 0+0x60}
      - {series: stream_nb_loop_age_seconds, values: 0+60x60}
      - {series: stream_nb_ready, values: 0+0x60}
      - {series: stream_nb_lag_records, values: 0+10000x60}
      - {series: stream_nb_dead_letters_total, values: 0+5x60}
      - {series: stream_nb_snapshot_failures_total, values: 0+6x60}
      - {series: stream_nb_export_failures_total, values: 0+0x30 1x30}
      - {series: stream_nb_evicted_tokens_total, values: 0+0x30 9000x30}
      - {series: stream_nb_accuracy_dropped, values: 1x60}
      - {series: stream_nb_labels_stopped, values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="StreamNBDown"}', value: 1}
          - {labels: '{alertname="StreamNBStuck"}', value: 1}
          - {labels: '{alertname="StreamNBNotReady"}', value: 1}
          - {labels: '{alertname="StreamNBFallingBehind"}', value: 1}
          - {labels: '{alertname="StreamNBDeadLetters"}', value: 1}
          - {labels: '{alertname="StreamNBSnapshotsFailing"}', value: 1}
          - {labels: '{alertname="StreamNBExportFailed"}', value: 1}
          - {labels: '{alertname="StreamNBEvicting"}', value: 1}
          - {labels: '{alertname="StreamNBAccuracyDropped"}', value: 1}
          - {labels: '{alertname="StreamNBLabelsStopped"}', value: 1}
