# A hub, and a Cluster API Cluster that is opted in but not initialised.
include: [../common/hub.yaml]
setup:
  - apply:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: clusters.cluster.x-k8s.io}
      spec:
        group: cluster.x-k8s.io
        scope: Namespaced
        names: {plural: clusters, kind: Cluster}
        versions:
          - name: v1beta2
            served: true
            storage: true
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    settle: false
  - apply: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: edge, labels: {fairlead.io/import: "true"}}}
explore:
  # Statuses decide nothing, and a source that is made again is another story.
  faults: [crash-before, crash-after, lost-reply, late-commit, touch, rival, hold, miss]
  skip: [{resource: clusters.fairlead.io, verb: watch, faults: [miss]}]
