description: A parent is deleted, and then the controller. No finalizer is left behind.
include: [engine.yaml]
steps:
  - apply:
      apiVersion: metacontroller.k8s.io/v1alpha1
      kind: CompositeController
      metadata: {name: widgets}
      spec:
        generateSelector: true
        parentResource: {apiVersion: race.example/v1, resource: widgets}
        hooks:
          sync: {webhook: {url: "${services.bare}"}}
          finalize: {webhook: {url: "${services.finalize}"}}
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: a, namespace: default}, spec: {key: db}}
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: b, namespace: default}, spec: {key: db}}
  - wait: objects('widgets').all(w, has(w.status))
  - delete: {resource: widgets, name: a}
  - delete: {resource: compositecontrollers, name: widgets}
finally:
  - name: the remaining parent can be deleted
    cel: objects('widgets').all(w, !has(w.metadata.finalizers))
