description: A removal recorded without a finalizer. A crash in between brings the record back.
include: [../operator/common.yaml]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: edge, namespace: in}}
  - delete: {resource: configmaps, namespace: out, name: edge}
always:
  - name: a removed record stays removed
    cel: |
      !present('configmaps', 'out/edge') ||
      !history.exists(h, h.ns == 'out' && h.name == 'edge' && h.effect == 'deleted')
