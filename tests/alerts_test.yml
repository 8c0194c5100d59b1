# For `promtool test rules`, which deploy_test.py runs.
rule_files: [../deploy/alerts.yml]
evaluation_interval: 15s
tests:
  - name: a short outage and a healthy camera are quiet, and a long outage is not
    interval: 15s
    input_series:
      - {series: 'gst_jit_source_lost{instance="a", element="door"}', values: 0 1 0 0 1 1 1 1 0}
      - {series: 'gst_jit_source_lost{instance="a", element="yard"}', values: 0x8}
      - {series: 'gst_jit_link_connected{instance="b", element="in"}', values: 1x8 0x8}
    alert_rule_test:
      - {eval_time: 45s, alertname: CameraLost}
      - eval_time: 105s
        alertname: CameraLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, element: door}
            exp_annotations: {summary: door on a has lost its source.}
      - eval_time: 4m
        alertname: CameraLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, element: in}
            exp_annotations: {summary: in on b has lost its source.}

  - name: many short outages
    interval: 1m
    input_series:
      - {series: 'gst_jit_source_restarts_total{instance="a", element="door"}', values: 0+1x20}
      - {series: 'gst_jit_source_restarts_total{instance="a", element="yard"}', values: 0x9 2x10}
    alert_rule_test:
      - eval_time: 20m
        alertname: CameraUnsteady
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, element: door}
            exp_annotations: {summary: door on a keeps restarting its source.}

  - name: one hang is one alert, and stale results without a hang are another
    interval: 15s
    input_series:
      - {series: 'gst_jit_stuck{instance="a", element="gate"}', values: 1x8}
      - {series: 'gst_jit_stuck{instance="a", element="last"}', values: 1x8}
      - {series: 'gst_jit_stuck{instance="a", element="late"}', values: 0x8}
      - {series: 'gst_jit_bottleneck_seconds{instance="a", element="gate", bottleneck="yolo"}', values: 9+15x8}
      - {series: 'gst_jit_bottleneck_seconds{instance="a", element="last", bottleneck="yolo"}', values: 9+15x8}
      - {series: 'gst_jit_bottleneck_seconds{instance="a", element="late", bottleneck="ocr"}', values: 1x8}
      - {series: 'gst_jit_staleness_seconds{instance="a", element="last"}', values: 20x8}
      - {series: 'gst_jit_staleness_seconds{instance="a", element="late"}', values: 12x8}
      - {series: 'gst_jit_staleness_seconds{instance="a", element="fresh"}', values: 0.2x8}
    alert_rule_test:
      - eval_time: 2m
        alertname: ElementStuck
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, bottleneck: yolo}
            exp_annotations: {summary: No frame gets past yolo on a.}
      - eval_time: 2m
        alertname: CameraStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, element: late}
            exp_annotations: {summary: The results of late on a are 12s old.}

  - name: a program that is gone
    interval: 15s
    input_series:
      - {series: 'up{job="gst-jit", instance="a"}', values: 1 0x8}
      - {series: 'up{job="other", instance="b"}', values: 0x9}
    alert_rule_test:
      - eval_time: 2m
        alertname: PipelineDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gst-jit, instance: a}
            exp_annotations: {summary: The program at a does not answer.}
