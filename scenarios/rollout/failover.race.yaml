description: >-
  The leader freezes with an admission on its way, and another hub takes over. The write then lands, and the old leader
  wakes. No gate is skipped, and the bound holds.
include: [fleet.yaml]
ports: [second]
programs:
  - name: second
    command: ${FAIRLEAD} hub --kubeconfig ${KUBECONFIG} --listen 127.0.0.1:${ports.second} --agent-image fairlead:test
    ready: http://127.0.0.1:${ports.second}/readyz
    manual: true
rivals:
  - name: new-leader
    before: {program: hub, verb: update, name: "journal-*"}
    steps:
      - pause: hub
      - delete: {resource: leases, namespace: fairlead-system, name: fairlead-hub}
      - start: second
      - wait: history.exists(h, h.actor == 'second' && h.name == 'fairlead-ledger')
      - resume: hub
explore:
  faults: [rival]
