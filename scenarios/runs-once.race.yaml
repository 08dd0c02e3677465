description: A chart with hooks and a plain Job is installed and upgraded. No Job runs twice, even if it is deleted as it ends.
include: [jobs/jobs.yaml, common/edge.yaml]
setup:
  - start: agent
steps:
  - apply:
      apiVersion: fairlead.io/v1alpha1
      kind: Bundle
      metadata: {name: shop, namespace: fairlead-system}
      spec:
        clusterSelector: {}
        chart: {repository: "http://127.0.0.1:${ports.charts}", name: shop}
        helm: {values: {version: one}}
    settle: false
  - wait: object('bundles', 'fairlead-system/shop').?status.?summary.?ready.orValue(0) == 1
  - patch: {resource: bundles, namespace: fairlead-system, name: shop, merge: {spec: {helm: {values: {version: two}}}}}
    settle: false
  - wait: object('edge', 'secrets', 'default/sh.helm.release.v1.shop.v1').metadata.labels.status == 'superseded'
always:
  - name: no Job is created twice for a revision
    cel: >-
      cel.bind(made, history.filter(h, h.resource == 'jobs.batch' && h.effect == 'created').map(h, [h.name, h.new.metadata.labels.version]),
        made.distinct() == made)
finally:
  - name: each hook ran, in its turn
    cel: >-
      history.filter(h, h.actor == 'agent' && (h.name == 'settings' || h.name in ['migrate', 'announce'] && h.effect == 'created'))
        .map(h, h.name) == ['migrate', 'settings', 'migrate', 'settings', 'announce']
  - name: the plain Job ran, and is gone
    cel: history.exists(h, h.name == 'seed') && !present('edge', 'jobs', 'default/seed')
  - name: the upgrade is revision 2, and is deployed
    cel: >-
      object('edge', 'configmaps', 'default/settings').data == {'version': 'two', 'revision': '2'} &&
        object('edge', 'secrets', 'default/sh.helm.release.v1.shop.v2').metadata.labels.status == 'deployed'
explore:
  faults: [crash-before, crash-after, lost-reply, lost-reply-retry, late-commit, late-commit-long, touch, hold, hold-long, miss]
  only: [{program: agent}]
  skip:
    # The agent reads its own records live. A hold from one of their changes is a hold from the next change of settings.
    - {verb: watch, namespace: fairlead-agent}
    # Content that arrives after the next revision has swept it away stays until the agent restarts.
    - {verb: create, name: "content-*", faults: [late-commit-long]}
checks:
  ignore:
    # Times in seconds, which two records share by chance.
    - {resource: secrets, name: "sh.helm.release.*", paths: [metadata.labels.createdAt, metadata.labels.modifiedAt]}
