rule_files: [../../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a cache that evicts steadily, restarts and has a note is quiet
    interval: 1m
    input_series:
      - {series: 'rmemdiag_node_up{source="a",node="a"}', values: 1x60}
      - {series: 'rmemdiag_keys{source="a",node="a"}', values: 1000x60}
      - {series: 'rmemdiag_evicted_keys_total{source="a",node="a"}', values: 0+5000x30 0+5000x30}
      - {series: 'rmemdiag_rejected_writes_total{source="a",node="a"}', values: 7x30 0x30}
      - {series: 'rmemdiag_rule_severity{source="a",rule="memory-full"}', values: 1x60}
      - {series: 'rmemdiag_forecast_full_seconds{source="a",bound="value"}', values: 900000x60}
      - {series: 'rmemdiag_evidence_timestamp_seconds{source="a"}', values: 0+60x60}
      - {series: 'rmemdiag_recording_up{source="a"}', values: 1x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[1h])', eval_time: 60m, exp_samples: []}

  - name: each fault fires its alert once, though two files tell of it
    interval: 1m
    input_series:
      - {series: 'rmemdiag_node_up{source="a",node="a"}', values: 1x70 0x10}
      - {series: 'rmemdiag_node_up{source="a",node="a",scope="counters"}', values: 1x70 0x10}
      - {series: 'rmemdiag_keys{source="b",node="b"}', values: 1000x75 500x5}
      - {series: 'rmemdiag_evicted_keys_total{source="b",node="b"}', values: 0x75 500x5}
      - {series: 'rmemdiag_rejected_writes_total{source="b",node="b"}', values: 0x75 1x5}
      - {series: 'rmemdiag_rule_severity{source="b",rule="memory-full"}', values: 3x80}
      - {series: 'rmemdiag_rule_severity{source="b",rule="memory-full",scope="counters"}', values: 3x80}
      - {series: 'rmemdiag_rule_severity{source="b",rule="big-key"}', values: 2x80}
      - {series: 'rmemdiag_forecast_full_seconds{source="b",bound="value"}', values: 7200x80}
      - {series: 'rmemdiag_evidence_timestamp_seconds{source="c"}', values: 0x80}
      - {series: 'rmemdiag_recording_up{source="b"}', values: 0x80}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="RedisUnreachable"}', value: 1}
          - {labels: '{alertname="RedisRefusingWrites"}', value: 1}
          - {labels: '{alertname="RedisMassEviction"}', value: 1}
          - {labels: '{alertname="RedisFillingUp"}', value: 1}
          - {labels: '{alertname="RedisMemoryCritical"}', value: 1}
          - {labels: '{alertname="RedisMemoryWarning"}', value: 1}
          - {labels: '{alertname="RmemdiagNotRecording"}', value: 1}
          - {labels: '{alertname="RmemdiagStale"}', value: 1}
