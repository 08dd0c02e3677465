description: A Bundle is delivered and edited. What it dropped is pruned, and then a restart writes only the ledger.
include: [common/edge.yaml]
setup:
  - start: agent
steps:
  - apply:
      apiVersion: fairlead.io/v1alpha1
      kind: Bundle
      metadata: {name: base, namespace: fairlead-system}
      spec:
        clusterSelector: {}
        resources:
          - {apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}
          - {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {revision: "1"}}
  - wait: present('edge', 'configmaps', 'default/dropped')
    settle: false
  - patch:
      resource: bundles
      namespace: fairlead-system
      name: base
      merge:
        spec:
          resources:
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {revision: "2"}}
always:
  - name: nothing is pruned before the rest is applied
    cel: >-
      !history.exists(h, h.name == 'dropped' && h.effect == 'deleted') ||
        object('edge', 'configmaps', 'default/kept').data.revision == '2'
finally:
  - name: only the kept object remains
    cel: present('edge', 'configmaps', 'default/kept') && !present('edge', 'configmaps', 'default/dropped')
explore:
  faults: [crash-after, lost-reply, late-commit, touch, hold, miss]
  skip: [{resource: bundles, verb: update}]
