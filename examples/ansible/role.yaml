# All that 'fairlead nodes approve' uses.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairlead-node-approver
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    verbs: [approve]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # Optional: Events that say why a request stays pending.
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create]
  # Optional: the annotation that remembers a node's serving certificate once its request is deleted.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
