description: A Bundle is delivered and edited beside one that does not decode, one that the cluster refuses and one whose source is away.
include: [common/edge.yaml]
ports: [nobody]
setup:
  - start: agent
    settle: false
  - apply:
      - apiVersion: fairlead.io/v1alpha1
        kind: Bundle
        metadata: {name: undecodable, namespace: fairlead-system}
        spec: {clusterSelector: {matchLabels: {env: none}}, resources: []}
      - apiVersion: fairlead.io/v1alpha1
        kind: Bundle
        metadata: {name: refused, namespace: fairlead-system}
        spec:
          clusterSelector: {}
          resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: refused}, data: {no spaces: x}}]
      - apiVersion: fairlead.io/v1alpha1
        kind: Bundle
        metadata: {name: away, namespace: fairlead-system}
        spec:
          clusterSelector: {}
          git: {url: "http://127.0.0.1:${ports.nobody}/fleet.git"}
    settle: false
  - wait: object('bundles', 'fairlead-system/refused').?status.?summary.?failed.orValue(0) == 1
    settle: false
steps:
  # The API server takes this time, and Go's decoder does not.
  - patch:
      resource: bundles
      namespace: fairlead-system
      name: undecodable
      subresource: status
      merge:
        status:
          conditions: [{type: Ready, status: "True", reason: Forged, message: "", lastTransitionTime: "2026-01-01t00:00:00z"}]
    settle: false
  - apply:
      apiVersion: fairlead.io/v1alpha1
      kind: Bundle
      metadata: {name: good, namespace: fairlead-system}
      spec:
        clusterSelector: {}
        resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: good}}]
    settle: false
  - wait: object('bundles', 'fairlead-system/good').?status.?summary.?ready.orValue(0) == 1
finally:
  - name: the good Bundle is delivered
    cel: present('edge', 'configmaps', 'default/good')
explore:
  faults: [crash-after, lost-reply, hold]
  skip: [{name: refused}, {name: away}]
checks:
  # The refused object is tried again for ever.
  skip: [counts]
