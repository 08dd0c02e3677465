# A hub and cluster c-edge, both with Argo CD's CRDs and namespace. The agent is not started.
include: [../common/edge.yaml]
setup:
  - {apply: ../../internal/testing/argotest/crds.yaml, settle: false}
  - {apply: ../../internal/testing/argotest/crds.yaml, cluster: edge, settle: false}
  - apply:
      - &argocd {apiVersion: v1, kind: Namespace, metadata: {name: argocd}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: c-edge}}
    settle: false
  - {apply: *argocd, cluster: edge, settle: false}
explore:
  skip:
    - {resource: clusters, verb: update}
    - {verb: watch, resource: nodes}
    - {verb: watch, resource: bundles}
    - {verb: watch, resource: tenants}
    - {verb: watch, resource: secrets}
    - {verb: watch, resource: appprojects}
    - {verb: watch, resource: customresourcedefinitions}
