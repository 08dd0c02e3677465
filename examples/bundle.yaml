apiVersion: fairlead.io/v1alpha1
kind: Bundle
metadata:
  name: base
  namespace: fairlead-system
spec:
  clusterSelector:
    matchLabels: {env: prod}
  resources:
    - apiVersion: v1
      kind: Namespace
      metadata: {name: shop}
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: settings, namespace: shop}
      data: {greeting: hello}
