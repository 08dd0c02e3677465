description: A selector changes under a lagging cache, a Tenant is deleted, and the hub loses its ledger and a Bundle.
include: [common/edge.yaml]
setup:
  - patch: {resource: tenants, name: t-lab, merge: {metadata: {annotations: {fairlead.io/abandon-clusters: "true"}}}}
    settle: false
  - start: agent
    settle: false
  - apply:
      - apiVersion: fairlead.io/v1alpha1
        kind: Bundle
        metadata: {name: base, namespace: fairlead-system}
        spec:
          clusterSelector: {matchLabels: {env: prod}}
          resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: base}}]
      - apiVersion: fairlead.io/v1alpha1
        kind: Bundle
        metadata: {name: team, namespace: default}
        spec:
          clusterSelector: {}
          resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: team}}]
  - wait: objects('bundles').all(b, b.?status.?summary.?ready.orValue(0) == 1)
    settle: false
steps:
  # The cluster matches at every moment, but not if the hub sees the second step without the first.
  - patch: {resource: clusters.fairlead.io, name: c-edge, merge: {metadata: {labels: {ring: one}}}}
    settle: false
  - patch: {resource: bundles, namespace: fairlead-system, name: base, merge: {spec: {clusterSelector: {matchLabels: {ring: one}}}}}
  - delete: {resource: tenants, name: t-lab}
  - kill: hub
    settle: false
  - delete: {resource: configmaps, namespace: fairlead-system, name: fairlead-ledger}
    settle: false
  - delete: {resource: bundles, namespace: fairlead-system, name: base}
    settle: false
  - start: hub
    settle: false
  - wait: object('clusters.fairlead.io', 'c-edge').status.?heldDeliveries.orValue(0) == 2
always:
  - name: nothing that was delivered is deleted
    cel: present('edge', 'configmaps', 'default/base') && present('edge', 'configmaps', 'default/team')
explore:
  faults: [crash-before, crash-after, lost-reply, late-commit, hold, hold-long, miss]
  skip: [{resource: bundles, verb: update}, {program: agent, verb: watch}]
