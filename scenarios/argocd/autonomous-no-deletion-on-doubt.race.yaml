description: An autonomous cluster gets a second Application, and then loses its Argo CD namespace. The mirrors stay.
include: [common.yaml]
setup:
  - {patch: {resource: clusters.fairlead.io, name: c-edge, merge: {spec: {argocd: {mode: Autonomous}}}}, settle: false}
  - {start: agent, settle: false}
  - apply: {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: first, namespace: argocd}, spec: {project: default}}
    cluster: edge
    settle: false
  - wait: present('applications', 'c-edge/first')
steps:
  - apply: {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: second, namespace: argocd}, spec: {project: default}}
    cluster: edge
  - wait: present('applications', 'c-edge/second')
  - {delete: {resource: namespaces, name: argocd, wait: false}, cluster: edge, settle: false}
  - wait: object('clusters.fairlead.io', 'c-edge').status.?heldDeliveries.orValue(0) == 2
always:
  - name: no mirror is deleted, and nothing is deleted by the agent
    cel: history.all(h, h.effect != 'deleted' || !(h.actor in ['hub', 'agent']))
explore:
  only: [{resource: applications}]
  faults: [crash-before, crash-after, lost-reply, late-commit, hold, miss]
