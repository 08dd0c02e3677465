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
  - name: no record can get an agent after a removal
    cel: >-
      !history.exists(h, h.resource == 'clusters.fairlead.io' && h.effect == 'deleted') ||
        objects('clusters.fairlead.io').all(c, !c.spec.origin.?confirmed.orValue(false))
# A create that timed out can land after its own retry was removed. That record is inert, and is deleted again.
checks: {skip: [counts]}
finally:
  - name: it stays out, and its source is free
    cel: objects('clusters.fairlead.io').size() == 0 && !has(object('clusters.cluster.x-k8s.io', 'default/edge').metadata.finalizers)
