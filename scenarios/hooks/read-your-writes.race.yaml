description: Each call carries the status and the children that earlier answers wrote, and no answer is dropped.
include: [engine.yaml]
setup:
  - apply:
      apiVersion: metacontroller.k8s.io/v1alpha1
      kind: CompositeController
      metadata: {name: widgets}
      spec:
        generateSelector: true
        parentResource: {apiVersion: race.example/v1, resource: widgets}
        childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}]
        hooks:
          sync: {webhook: {url: "${services.sync}"}}
          finalize: {webhook: {url: "${services.finalize}"}}
steps:
  - apply: {apiVersion: race.example/v1, kind: Widget, metadata: {name: a, namespace: default}, spec: {key: db}}
  - patch: {resource: configmaps, name: child, merge: {data: {nudge: "1"}}}
always:
  - name: a call carries the status that was written before it
    cel: >-
      calls.all(c, has(c.json.parent.status) || !history.exists(h, h.actor == 'engine' && h.subresource == 'status' &&
        h.seq < c.seq && h.new.metadata.uid == c.json.parent.metadata.uid))
  - name: a call carries the child that was created before it
    cel: >-
      calls.all(c, c.json.finalizing || 'child' in c.json.children['ConfigMap.v1'] ||
        !history.exists(h, h.resource == 'configmaps' && h.actor == 'engine' && h.effect == 'created' && h.seq < c.seq &&
          h.new.metadata.ownerReferences[0].uid == c.json.parent.metadata.uid))
  - name: only a crash repeats the first call
    cel: >-
      faults.exists(f, f.kind.startsWith('crash')) ||
        calls.all(c, size(calls.filter(d, d.json.parent.metadata.uid == c.json.parent.metadata.uid && !has(d.json.parent.status))) <= 1)
