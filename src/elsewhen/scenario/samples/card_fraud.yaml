# A bank freezes a card after three risky charges in twenty minutes.
#
# The weakness is that of cold_chain, under other names: the cardholder has vouched for one
# of the three, and if that message is late the card is frozen for nothing.
id: card_fraud
seed: 977
clock: {horizon_ns: 40m}

roles:
  - id: risk_desk
    visibility: [payments]
    delivery: {base_latency_ns: 800ms, jitter_ns: 400ms, ordering: fifo}
  - id: call_centre
    visibility: [support]
    delivery: {base_latency_ns: 3s}

actors:
  - id: fraud_engine
    role: risk_desk
    decision_rules:
      - id: freeze_or_allow
        at_ns: 25m
        window_ns: 20m
        when: count(kind='charge', payload.risk >= 70, not_corrected, distinct) >= 3
        then: freeze_card
        otherwise: keep_open

injects:
  - {id: bakery, at_ns: 6m, source_id: acquirer, kind: charge, payload: {cents: 640, risk: 4}, policy_labels: [payments]}
  - {id: airline, at_ns: 9m, source_id: acquirer, kind: charge, payload: {cents: 81200, risk: 78}, policy_labels: [payments]}
  - {id: hotel, at_ns: 14m, source_id: acquirer, kind: charge, payload: {cents: 45900, risk: 74}, policy_labels: [payments]}
  - {id: camera-shop, at_ns: 19m, source_id: acquirer, kind: charge, payload: {cents: 129900, risk: 91}, policy_labels: [payments]}
  - {id: text-sent, at_ns: 20m, source_id: notifier, kind: sms, payload: {about: camera-shop}, policy_labels: [support]}
  - id: that-was-me
    at_ns: 24m
    source_id: banking_app
    kind: correction
    payload: {corrects: camera-shop, verified_by: passkey}
    policy_labels: [payments]
  - {id: taxi, at_ns: 31m, source_id: acquirer, kind: charge, payload: {cents: 2350, risk: 12}, policy_labels: [payments]}
