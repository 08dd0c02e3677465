description: A create followed by a status update. It needs no invariant, since the end state gives it away.
include: [../operator/common.yaml]
setup:
  - apply: tickets.yaml
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order, namespace: in}, data: {seat: 12A}}
