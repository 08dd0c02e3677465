description: Two parents name one resource. The second gets no call until the first has cleaned up.
include: [last-cleans-up.yaml]
setup:
  - apply:
      apiVersion: metacontroller.k8s.io/v1alpha1
      kind: CompositeController
      metadata: {name: widgets, annotations: {fairlead.io/claim: parent.spec.key}}
      spec:
        generateSelector: true
        parentResource: {apiVersion: race.example/v1, resource: widgets}
        hooks:
          sync: {webhook: {url: "${services.bare}"}}
          finalize: {webhook: {url: "${services.finalize}"}}
steps:
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: a, namespace: default}, spec: {key: db}}
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: b, namespace: default}, spec: {key: db}}
  - delete: {resource: widgets, name: a}
  - wait: object('widgets', 'default/b').?status.?ref.hasValue()
always:
  - name: the calls about one claim are about one parent
    cel: calls.all(c, calls.all(d, c.json.claim.id != d.json.claim.id || c.json.parent.metadata.uid == d.json.parent.metadata.uid))
  - name: a new claim follows the clean-up of the old
    cel: >-
      calls.all(c, calls.all(d, d.seq <= c.seq || c.json.claim.id == d.json.claim.id ||
        calls.exists(l, l.json.claim.last && l.json.claim.id == c.json.claim.id && l.seq < d.seq)))
