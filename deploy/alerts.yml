# Prometheus alert rules for programs that run with GST_JIT_METRICS. See docs/guides/systemd.md.
groups:
  - name: gst-jit
    rules:
      - alert: CameraLost
        expr: gst_jit_source_lost == 1 or gst_jit_link_connected == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.element }} on {{ $labels.instance }} has lost its source."

      # Each outage may be too short for CameraLost.
      - alert: CameraUnsteady
        expr: increase(gst_jit_source_restarts_total[15m]) > 5 unless gst_jit_source_lost == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.element }} on {{ $labels.instance }} keeps restarting its source."

      # All elements that have stopped name the same cause, so this is one alert for each cause.
      - alert: ElementStuck
        expr: >
          count by (job, instance, pipeline, bottleneck) (
            gst_jit_bottleneck_seconds and ignoring (bottleneck) gst_jit_stuck == 1
          )
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "No frame gets past {{ $labels.bottleneck }} on {{ $labels.instance }}."

      # Raise the limit for a stream that is meant to have less than a frame in 10 s.
      - alert: CameraStale
        expr: gst_jit_staleness_seconds > 10 unless gst_jit_stuck == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            The results of {{ $labels.element }} on {{ $labels.instance }} are
            {{ $value | humanizeDuration }} old.

      # A program that has ended has no series for the rules above.
      - alert: PipelineDown
        expr: up{job="gst-jit"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The program at {{ $labels.instance }} does not answer."
