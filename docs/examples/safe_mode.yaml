# What "safe mode entered" has to mean.
version: 1
task: enter-safe-mode
checks:
  - id: mode-is-safe
    type: json
    path: state.json
    field: mode
    operator: eq
    value: safe

  - id: drawing-little-power
    type: metric
    source:
      type: csv
      path: telemetry.csv
      column: watts
      timestamp_column: time
      max_age_seconds: 15
    operator: lte
    value: 50

  - id: switched-once
    type: events
    stream: craft
    kind: ModeChanged
    operator: eq
    value: 1
