description: A Bundle is deleted and made again while the agent is down. The new one inherits nothing.
include: [common/edge.yaml]
setup:
  - start: agent
    settle: false
  - apply: &bundle
      apiVersion: fairlead.io/v1alpha1
      kind: Bundle
      metadata: {name: base, namespace: fairlead-system}
      spec:
        clusterSelector: {}
        resources:
          - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}
  - wait: object('bundles', 'fairlead-system/base').?status.?summary.?ready.orValue(0) == 1
    settle: false
  - stop: agent
    settle: false
  - delete: {resource: bundles, namespace: fairlead-system, name: base}
    settle: false
  - apply: *bundle
steps:
  - start: agent
rivals:
  - name: someone-elses-namesake
    before: {program: agent, verb: delete, name: settings}
    steps:
      - delete: {resource: configmaps, name: settings}
        cluster: edge
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {made: by hand}}
        cluster: edge
always:
  - name: no object passes from one source to its namesake
    cel: >-
      history.all(h, h.actor != 'agent' || h.name != 'settings' || h.effect != 'changed' ||
        h.old.metadata.?labels['fairlead.io/source-uid'] == h.new.metadata.?labels['fairlead.io/source-uid'])
  - name: the agent deletes only what it made
    cel: history.all(h, h.actor != 'agent' || h.name != 'settings' || h.effect != 'deleted' || has(h.old.metadata.labels))
finally:
  - name: the copy is the new Bundle's, or the rival's
    cel: >-
      cel.bind(copy, object('edge', 'configmaps', 'default/settings'), faults.exists(f, f.kind == 'rival') ? has(copy.data.made) :
        copy.metadata.labels['fairlead.io/source-uid'] == object('bundles', 'fairlead-system/base').metadata.uid)
explore:
  only: [{program: agent}]
