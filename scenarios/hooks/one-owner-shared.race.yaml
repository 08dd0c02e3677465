description: Two holders of a shared claim are deleted together, and exactly one cleans up, even if another joins.
include: [last-cleans-up.yaml]
setup:
  - apply:
      apiVersion: metacontroller.k8s.io/v1alpha1
      kind: CompositeController
      metadata: {name: widgets, annotations: {fairlead.io/claim: parent.spec.key, fairlead.io/claim-mode: shared}}
      spec:
        generateSelector: true
        parentResource: {apiVersion: race.example/v1, resource: widgets}
        hooks:
          sync: {webhook: {url: "${services.bare}"}}
          finalize: {webhook: {url: "${services.finalize}"}}
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: a, namespace: default}, spec: {key: db}}
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: b, namespace: default}, spec: {key: db}}
steps:
  - parallel:
      - delete: {resource: widgets, name: a}
      - delete: {resource: widgets, name: b}
rivals:
  - name: joiner
    before: {program: engine, resource: claims}
    steps:
      - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: c, namespace: default}, spec: {key: db}}
