# Prometheus alerting rules for `rmemdiag watch --listen`, and for the files of `rmemdiag check -o FILE.prom`.
groups:
  - name: rmemdiag
    rules:
      - alert: RedisUnreachable
        expr: min by (source, node) (rmemdiag_node_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "rmemdiag gets no answer from {{ $labels.node }}"

      - alert: RedisRefusingWrites
        expr: max by (source, node) (increase(rmemdiag_rejected_writes_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has refused writes for lack of memory"
          description: Run rmemdiag check on the recording for the cause.

      # Steady evictions are what a cache is for. This is a tenth of its keys going while their number falls.
      - alert: RedisMassEviction
        expr: |
          max by (source, node) (increase(rmemdiag_evicted_keys_total[10m])) > 0.1 * max by (source, node) (max_over_time(rmemdiag_keys[10m]))
          and max by (source, node) (rmemdiag_keys) < 0.9 * max by (source, node) (max_over_time(rmemdiag_keys[10m]))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has lost over a tenth of its keys to evictions"
          description: Run rmemdiag check on the recording for what took their place.

      - alert: RedisFillingUp
        expr: min by (source) (rmemdiag_forecast_full_seconds{bound="value"}) < 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} reaches maxmemory in about {{ $value | humanizeDuration }}"

      - alert: RedisMemoryCritical
        expr: max by (source, rule) (rmemdiag_rule_severity{rule!="node-unreachable"}) == 3
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }} has a critical finding: {{ $labels.rule }}"
          description: "Run rmemdiag check for the fix, or rmemdiag explain {{ $labels.rule }}."

      - alert: RedisMemoryWarning
        expr: max by (source, rule) (rmemdiag_rule_severity) == 2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has a finding: {{ $labels.rule }}"
          description: "Run rmemdiag check for the fix, or rmemdiag explain {{ $labels.rule }}."

      - alert: RmemdiagNotRecording
        expr: rmemdiag_recording_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The recording of {{ $labels.source }} cannot be written"
          description: The disk may be full. The log of rmemdiag watch says why.

      - alert: RmemdiagStale
        expr: time() - max by (source) (rmemdiag_evidence_timestamp_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has not been examined for {{ $value | humanizeDuration }}"
