apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gate.certify-rights" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gate.certify-rights" . }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "gate.certify-rights" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: certify}
subjects:
  - {kind: ServiceAccount, name: certify, namespace: {{ .Release.Namespace }}}
{{- include "gate.job" (dict "root" . "command" "certify" "events" "pre-install,pre-upgrade" "account" "certify") }}
{{- include "gate.job" (dict "root" . "command" "migrate" "events" "post-install,post-upgrade,post-rollback") }}
{{- include "gate.job" (dict "root" . "command" "farewell" "events" "pre-delete") }}
