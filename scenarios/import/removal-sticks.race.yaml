description: An import is deleted as soon as it appears, and stays out.
include: [source.yaml]
steps:
  - patch: {resource: clusters.cluster.x-k8s.io, name: edge, merge: {status: {initialization: {controlPlaneInitialized: true}}}}
    settle: false
  - wait: objects('clusters.fairlead.io').exists(c, c.spec.origin.?confirmed.orValue(false))
    settle: false
  - delete: {resource: clusters.fairlead.io, name: c-edge-3f113443a014e00b}
always:
  - name: the removal is noted before the record goes
    cel: >-
      !history.exists(h, h.resource == 'clusters.fairlead.io' && h.effect == 'deleted') ||
        object('clusters.cluster.x-k8s.io', 'default/edge').metadata.?annotations['fairlead.io/removed'].hasValue()
finally:
  - name: it stays out, and its source is free
    cel: objects('clusters.fairlead.io').size() == 0 && !has(object('clusters.cluster.x-k8s.io', 'default/edge').metadata.finalizers)
