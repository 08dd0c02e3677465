# Runs fairlead hooks in a cluster. Name an image of your own whose entry point is the fairlead binary.
apiVersion: v1
kind: Namespace
metadata: {name: fairlead-hooks}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hooks, namespace: fairlead-hooks}
---
# A controller may name any kind. docs/reference/hooks-reference.md lists the rights for a narrower role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fairlead-hooks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: hooks, namespace: fairlead-hooks}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hooks, namespace: fairlead-hooks}
spec:
  selector: {matchLabels: {app: fairlead-hooks}}
  template:
    metadata: {labels: {app: fairlead-hooks}}
    spec:
      serviceAccountName: hooks
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: hooks
          image: fairlead:dev
          args: [hooks, --leader-election]
          ports: [{name: metrics, containerPort: 9999}]
          livenessProbe: {httpGet: {path: /healthz, port: 8081}}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
