description: A cluster's Application is made again while the agent is down. A sync that was asked of the old one does not run on the new.
include: [common.yaml]
setup:
  - {patch: {resource: clusters.fairlead.io, name: c-edge, merge: {spec: {argocd: {mode: Autonomous}}}}, settle: false}
  - {start: agent, settle: false}
  - apply: &app {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web, namespace: argocd}, spec: {project: default}}
    cluster: edge
    settle: false
  - wait: present('applications', 'c-edge/web')
  - {stop: agent, settle: false}
  - {patch: {resource: applications, namespace: c-edge, name: web, merge: {operation: {sync: {revision: old}}}}, settle: false}
  - {delete: {resource: applications, namespace: argocd, name: web}, cluster: edge, settle: false}
  - {apply: *app, cluster: edge}
steps:
  - start: agent
rivals:
  - name: someone-elses-namesake
    before: {program: hub, verb: delete, name: web}
    steps:
      - delete: {resource: applications, namespace: c-edge, name: web}
      - apply: {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web, namespace: c-edge}, spec: {project: by-hand}}
always:
  - name: the old request does not reach the new Application
    cel: "!has(object('edge', 'applications', 'argocd/web').operation)"
  - name: the hub touches only a mirror, and passes none to another source
    cel: >-
      history.all(h, h.actor != 'hub' || h.name != 'web' || h.effect == 'created' || h.old.spec.project != 'by-hand' && (h.effect == 'deleted' ||
        h.old.metadata.annotations['argocd.argoproj.io/source-uid'] == h.new.metadata.annotations['argocd.argoproj.io/source-uid']))
finally:
  - name: the mirror is the new Application's, or the name is the rival's
    cel: >-
      cel.bind(mirror, object('applications', 'c-edge/web'), faults.exists(f, f.kind == 'rival') ? mirror.spec.project == 'by-hand' :
        mirror.metadata.annotations['argocd.argoproj.io/source-uid'] == object('edge', 'applications', 'argocd/web').metadata.uid)
explore:
  only: [{resource: applications}]
  faults: [crash-before, crash-after, lost-reply, late-commit, touch, rival, hold]
