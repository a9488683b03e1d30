# A scenario says what happens, who hears of it when, and what they decide.
# `elsewhen explore` on this file delays, drops and duplicates the messages until
# somebody decides differently from how they would have with the whole truth.
id: starter
seed: 1                       # fixes the jitter below
clock:
  horizon_ns: 10m             # when the world ends; units are ns, us, ms, s, m and h

roles:                        # each role has its own late and partial view of the events
  - id: warehouse
    visibility: ["*"]         # or the policy_labels that it may see
    delivery:
      base_latency_ns: 2s
      jitter_ns: 1s           # up to this much more, for each event
      ordering: fifo          # `network` lets events overtake each other

actors:                       # an actor decides from what its role has received
  - id: packer
    role: warehouse
    decision_rules:
      - id: ship_or_hold
        at_ns: 5m             # when the rule runs
        window_ns: 5m         # how far back it looks, by time of receipt
        when: exists(kind='order', payload.paid = true, not_corrected)
        then: ship
        otherwise: hold

injects:                      # the truth
  - id: order-1
    at_ns: 1m
    source_id: shop
    kind: order
    payload: {item: kettle, paid: true}
  - id: cancellation-1        # if this is half a minute late, a cancelled order is shipped
    at_ns: 270s
    source_id: shop
    kind: correction          # marks the event named in `corrects` as corrected
    payload: {corrects: order-1}

# transitions:                # an outage loses what a source sends during it
#   - {id: shop_down, kind: outage, source_id: shop, from_ns: 6m, to_ns: 7m}

invariants: []                # none listed means the three that are built in
