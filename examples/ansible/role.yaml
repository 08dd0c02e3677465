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
  # Optional: keeps the API server's Service IP out of the certificates of nodes with no listed addresses.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
  # Optional: the annotations that remember a node's serving certificate and replacement once the requests are deleted.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
