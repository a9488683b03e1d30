# A vaccine depot destroys a batch if two probes report that it got warm.
#
# The weakness: probe B's reading was false, and the notice that withdraws it reaches the
# pharmacy about two minutes before the pharmacist decides. If the notice is any later than
# that, a good batch is destroyed.
id: cold_chain
seed: 41
clock: {horizon_ns: 2h}

roles:
  - id: pharmacy
    visibility: [cold_room]
    delivery: {base_latency_ns: 10s, jitter_ns: 5s, ordering: network}
  - id: loading_dock
    delivery: {base_latency_ns: 2s}

actors:
  - id: pharmacist
    role: pharmacy
    decision_rules:
      - id: batch_fate
        at_ns: 60m
        window_ns: 45m
        when: count(kind='temperature', payload.celsius > 8, not_corrected, distinct) >= 2
        then: destroy_batch
        otherwise: release_batch

injects:
  - {id: probe-a-1, at_ns: 10m, source_id: probe_a, kind: temperature, payload: {celsius: 4.6}, policy_labels: [cold_room]}
  - {id: door-1, at_ns: 22m, source_id: door_switch, kind: door, payload: {open_s: 190}, policy_labels: [cold_room]}
  - {id: probe-a-2, at_ns: 25m, source_id: probe_a, kind: temperature, payload: {celsius: 8.4}, policy_labels: [cold_room]}
  - {id: truck-1, at_ns: 30m, source_id: gatehouse, kind: truck_arrival, payload: {bay: 3}, policy_labels: [yard]}
  - {id: probe-b-1, at_ns: 40m, source_id: probe_b, kind: temperature, payload: {celsius: 19.5}, policy_labels: [cold_room]}
  - {id: probe-a-3, at_ns: 50m, source_id: probe_a, kind: temperature, payload: {celsius: 5.1}, policy_labels: [cold_room]}
  - id: probe-b-withdrawn
    at_ns: 58m
    source_id: technician
    kind: correction
    payload: {corrects: probe-b-1, reason: the probe was out on the bench for calibration}
    policy_labels: [cold_room]
  - {id: truck-2, at_ns: 75m, source_id: gatehouse, kind: truck_departure, payload: {bay: 3}, policy_labels: [yard]}
