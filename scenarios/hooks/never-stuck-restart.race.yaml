description: A controller is deleted while no engine runs. The next engine releases its parent.
include: [engine.yaml]
setup:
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
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: a, namespace: default}}
  - wait: has(object('widgets', 'default/a').status)
  - kill: engine
  - delete: {resource: compositecontrollers, name: widgets, wait: false}
  - delete: {resource: widgets, name: a, wait: false}
steps:
  - start: engine
finally:
  - name: both are gone
    cel: size(objects('widgets')) + size(objects('compositecontrollers')) == 0
