description: A source is paused, resumed, and deleted after it has lost its opt-in and its control plane. Both finalizers go.
include: [source.yaml]
setup:
  - patch: {resource: clusters.cluster.x-k8s.io, name: edge, merge: {status: {initialization: {controlPlaneInitialized: true}}}}
steps:
  - patch: {resource: clusters.cluster.x-k8s.io, name: edge, merge: {spec: {paused: true}}}
    settle: false
  - wait: "!has(object('clusters.cluster.x-k8s.io', 'default/edge').metadata.finalizers)"
    settle: false
  - patch: {resource: clusters.cluster.x-k8s.io, name: edge, merge: {spec: {paused: false}, metadata: {labels: null}, status: null}}
    settle: false
  - wait: has(object('clusters.cluster.x-k8s.io', 'default/edge').metadata.finalizers)
    settle: false
  - delete: {resource: clusters.cluster.x-k8s.io, name: edge, wait: false}
always:
  - name: the record outlives a pause
    cel: objects('clusters.fairlead.io').size() == 1 || objects('clusters.cluster.x-k8s.io').all(s, has(s.metadata.deletionTimestamp))
finally:
  - name: both are gone
    cel: objects('clusters.fairlead.io').size() + objects('clusters.cluster.x-k8s.io').size() == 0
explore:
  skip: [{verb: watch, resource: clusters.fairlead.io}]
