description: The hub loses its ledger. It comes back without one Application, and with another under a new UID.
include: [common.yaml]
setup:
  - {patch: {resource: clusters.fairlead.io, name: c-edge, merge: {spec: {argocd: {mode: Managed}}}}, settle: false}
  - {start: agent, settle: false}
  - apply:
      - &restored {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: restored, namespace: c-edge}, spec: {project: default}}
      - {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: lost, namespace: c-edge}, spec: {project: default}}
    settle: false
  - wait: size(objects('edge', 'applications')) == 2
  - {kill: hub, settle: false}
  - {delete: {resource: configmaps, namespace: fairlead-system, name: fairlead-ledger}, settle: false}
  - {delete: {resource: applications, namespace: c-edge, name: restored}, settle: false}
  - {delete: {resource: applications, namespace: c-edge, name: lost}, settle: false}
  - {start: hub, settle: false}
  - wait: object('clusters.fairlead.io', 'c-edge').status.?heldDeliveries.orValue(0) == 2
steps:
  - apply: *restored
  - wait: object('clusters.fairlead.io', 'c-edge').status.?heldDeliveries.orValue(0) == 1
always:
  - name: no copy is deleted
    cel: size(objects('edge', 'applications')) == 2
finally:
  - name: the restored source has its copy again
    cel: >-
      object('edge', 'applications', 'argocd/restored').metadata.annotations['argocd.argoproj.io/source-uid'] ==
        object('applications', 'c-edge/restored').metadata.uid
explore:
  faults: [crash-before, crash-after, lost-reply, late-commit, hold, miss]
