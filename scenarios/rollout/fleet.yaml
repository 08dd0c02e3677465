# Three clusters have revision 1 of a Bundle. Revision 2 adds a claim, which is healthy only once the story binds it.
# The hub's own control plane plays the canary.
include: [../common/hub.yaml]
clusters: [near, far]
programs:
  - {name: canary, cluster: hub, manual: true, command: &agent "${FAIRLEAD} agent --kubeconfig ${KUBECONFIG}"}
  - {name: near, cluster: near, manual: true, command: *agent}
  - {name: far, cluster: far, manual: true, command: *agent}
setup:
  - parallel:
      - http: &register
          method: POST
          url: http://127.0.0.1:${ports.hub}/clusters
          token: ${clusters.hub.token}
          body: {id: c-z, tenant: t-lab, labels: {ring: canary}}
        save: canary
      - {http: {<<: *register, body: {id: c-a, tenant: t-lab}}, save: near}
      - {http: {<<: *register, body: {id: c-b, tenant: t-lab}}, save: far}
    settle: false
  - parallel:
      - {apply: {url: "${replies.canary.json.installURL}"}, cluster: hub}
      - {apply: {url: "${replies.near.json.installURL}"}, cluster: near}
      - {apply: {url: "${replies.far.json.installURL}"}, cluster: far}
    settle: false
  - parallel: [{start: canary}, {start: near}, {start: far}]
    settle: false
  - apply:
      apiVersion: fairlead.io/v1alpha1
      kind: Bundle
      metadata: {name: base, namespace: fairlead-system}
      spec: {clusterSelector: {}, resources: []}
    settle: false
  - wait: object('bundles', 'fairlead-system/base').?status.?summary.?ready.orValue(0) == 3
steps:
  - patch:
      resource: bundles
      namespace: fairlead-system
      name: base
      merge:
        spec:
          rollout: {maxInFlight: 1, waves: [{name: canary, clusterSelector: {matchLabels: {ring: canary}}}]}
          resources:
            - apiVersion: v1
              kind: PersistentVolumeClaim
              metadata: {name: data}
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - {patch: &bind {resource: persistentvolumeclaims, name: data, subresource: status, merge: {status: {phase: Bound}}}, cluster: hub}
  # After a restart, the first of these to reconnect goes first.
  - wait: present('near', 'persistentvolumeclaims', 'default/data') || present('far', 'persistentvolumeclaims', 'default/data')
  - parallel: [{patch: *bind, cluster: near}, {patch: *bind, cluster: far}]
always:
  - name: no cluster is updated before the canary is healthy
    cel: >-
      !present('near', 'persistentvolumeclaims', 'default/data') && !present('far', 'persistentvolumeclaims', 'default/data') ||
        objects('hub', 'persistentvolumeclaims').exists(c, c.status.phase == 'Bound')
  - name: at most one cluster is in flight
    cel: >-
      (objects('hub', 'persistentvolumeclaims') + objects('near', 'persistentvolumeclaims') + objects('far', 'persistentvolumeclaims'))
        .filter(c, c.status.phase != 'Bound').size() <= 1
finally:
  - name: the rollout completes
    cel: object('bundles', 'fairlead-system/base').status.?rollout.?phase.orValue('') == 'Complete'
checks:
  ignore:
    - {resource: configmaps, name: fairlead-past}
# The hub gathers reports for 250 ms, both before it admits a cluster and after.
settle: {quiet: 600ms}
