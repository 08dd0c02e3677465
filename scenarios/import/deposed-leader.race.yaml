description: A leader stalls before its create. Another imports the cluster, a user removes it, and the create arrives.
include: [source.yaml]
ports: [second]
programs:
  - name: second
    command: ${FAIRLEAD} hub --kubeconfig ${KUBECONFIG} --listen 127.0.0.1:${ports.second} --agent-image fairlead:test
    ready: http://127.0.0.1:${ports.second}/readyz
    manual: true
steps:
  - patch: {resource: clusters.cluster.x-k8s.io, name: edge, merge: {status: {initialization: {controlPlaneInitialized: true}}}}
rivals:
  - name: new-leader
    before: {program: hub, verb: create, resource: clusters.fairlead.io}
    steps:
      - pause: hub
      - delete: {resource: leases, namespace: fairlead-system, name: fairlead-hub}
      - start: second
      - wait: objects('clusters.fairlead.io').exists(c, c.spec.origin.?confirmed.orValue(false))
      - delete: {resource: clusters.fairlead.io, name: c-edge-3f113443a014e00b}
      - stop: second
      - resume: hub
always:
  - name: no record can get an agent after a removal
    cel: >-
      !history.exists(h, h.resource == 'clusters.fairlead.io' && h.effect == 'deleted') ||
        objects('clusters.fairlead.io').all(c, !c.spec.origin.?confirmed.orValue(false))
finally:
  - name: the late record is gone, finalizer and all
    cel: "objects('clusters.fairlead.io').size() == (faults.exists(f, f.kind == 'rival') ? 0 : 1)"
explore:
  skip: [{faults: [crash-before, crash-after, lost-reply, late-commit, touch, hold, miss]}]
