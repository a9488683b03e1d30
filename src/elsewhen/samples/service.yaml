# Reports of smoke in a warehouse reach an approvals service, which decides whether to call out the fire brigade.
#
# The weakness: the second report was steam, and the notice that withdraws it arrives
# about a minute before the decision.
id: warehouse_smoke
seed: 12
clock: {horizon_ns: 30m}

roles:
  - id: approvals
    delivery: {base_latency_ns: 3s, jitter_ns: 2s, ordering: network}

actors:
  - id: night_manager
    role: approvals
    decision_rules:
      - id: call_out
        at_ns: 20m
        window_ns: 10m
        when: count(kind='report', payload.confidence >= 0.6, not_corrected, distinct) >= 2
        then: escalate
        otherwise: monitor

injects:
  - {id: yard-camera, at_ns: 4m, source_id: camera_2, kind: report, payload: {confidence: 0.2}}
  - {id: aisle-sensor, at_ns: 12m, source_id: sensor_14, kind: report, payload: {confidence: 0.7}}
  - {id: dock-camera, at_ns: 16m, source_id: camera_5, kind: report, payload: {confidence: 0.9}}
  - {id: roof-sensor, at_ns: 17m, source_id: sensor_3, kind: report, payload: {confidence: 0.35}}
  - {id: only-steam, at_ns: 19m, source_id: guard, kind: correction, payload: {corrects: dock-camera}}
  - {id: gate-camera, at_ns: 26m, source_id: camera_1, kind: report, payload: {confidence: 0.1}}
