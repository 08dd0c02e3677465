apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  name: cluster-repositories
  annotations:
    # The repository is named by the Cluster's fact "repository", or else after the Cluster.
    fairlead.io/claim: "'gitea/' + parent.spec.?facts.?repository.orValue(parent.metadata.name).lowerAscii()"
spec:
  resources:
    - {apiVersion: fairlead.io/v1alpha1, resource: clusters}
  resyncPeriodSeconds: 600
  hooks:
    sync:
      webhook: {url: "http://127.0.0.1:8091/sync"}
    finalize:
      webhook: {url: "http://127.0.0.1:8091/finalize"}
