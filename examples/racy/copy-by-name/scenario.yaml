description: A copy matched to its source by name. A controller that misses the gap keeps the old source's copy.
include: [../operator/common.yaml]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: in}, immutable: true, data: {colour: red}}
  - delete: {resource: configmaps, namespace: in, name: settings}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: in}, immutable: true, data: {colour: blue}}
