description: An Application is deleted and made again while the agent is down. The new one inherits nothing, and no workload is deleted.
include: [common.yaml]
setup:
  - {patch: {resource: clusters.fairlead.io, name: c-edge, merge: {spec: {argocd: {mode: Managed}}}}, settle: false}
  - {start: agent, settle: false}
  - apply: &app
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: web, namespace: c-edge, finalizers: [resources-finalizer.argocd.argoproj.io]}
      spec: {project: default, destination: {name: c-edge}}
    settle: false
  - patch: {resource: applications, namespace: argocd, name: web, merge: {status: {health: {status: Old}}}}
    cluster: edge
  - {stop: agent, settle: false}
  - {patch: {resource: applications, namespace: c-edge, name: web, merge: {metadata: {finalizers: null}}}, settle: false}
  - {delete: {resource: applications, namespace: c-edge, name: web}, settle: false}
  - apply: *app
steps:
  - start: agent
rivals:
  - name: finalizer-put-back
    before: {program: agent, verb: delete, name: web}
    steps:
      - patch: {resource: applications, namespace: argocd, name: web, merge: {metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}}}
        cluster: edge
always:
  - name: no copy passes from one source to its namesake
    cel: >-
      history.all(h, h.actor != 'agent' || h.name != 'web' || h.effect != 'changed' ||
        h.old.metadata.annotations['argocd.argoproj.io/source-uid'] == h.new.metadata.annotations['argocd.argoproj.io/source-uid'])
  - name: the old copy's status does not reach the new source
    cel: objects('applications').all(a, a.?status.?health.?status.orValue('') != 'Old')
  - name: no copy is deleted with its finalizer on
    cel: objects('edge', 'applications').all(a, !has(a.metadata.deletionTimestamp))
finally:
  - name: the copy is the new source's
    cel: >-
      object('edge', 'applications', 'argocd/web').metadata.annotations['argocd.argoproj.io/source-uid'] ==
        object('applications', 'c-edge/web').metadata.uid
explore:
  only: [{program: agent}]
  faults: [crash-before, crash-after, lost-reply, late-commit, touch, rival, hold]
