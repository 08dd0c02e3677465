{{- if .Values.hooks.enabled }}
{{- $namespace := .Values.hooks.namespace }}
{{- $hooks := dict "root" . "name" "fairlead-hooks" "home" $namespace "role" "fairlead-hooks" }}
{{- if eq $namespace "fairlead-system" }}
{{- fail "hooks.namespace cannot be fairlead-system, where the hub could take the hooks' rights" }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fairlead-hooks
  namespace: {{ quote $namespace }}
  labels: {{- include "fairlead.labels" . | nindent 4 }}
{{- if and .Values.hooks.createNamespace (ne $namespace .Release.Namespace) }}
{{- include "fairlead.namespace" $namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairlead-hooks
  labels: {{- include "fairlead.labels" . | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [claims.fairlead.io]
    verbs: [patch]
  - apiGroups: [metacontroller.k8s.io]
    resources: [compositecontrollers, decoratorcontrollers, compositecontrollers/status, decoratorcontrollers/status]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [metacontroller.k8s.io]
    resources: [controllerrevisions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [fairlead.io]
    resources: [claims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- with .Values.hooks.rules }}{{ toYaml . | nindent 2 }}{{ end }}
  {{- /* A child blocks its parent's deletion, for which OpenShift wants the right to update the parent's finalizers. */}}
  {{- range $rule := .Values.hooks.rules }}
  {{- $verbs := $rule.verbs | default list }}
  {{- $finalizers := list }}
  {{- range $rule.resources }}
  {{- if not (or (contains "/" .) (eq . "*")) }}{{ $finalizers = append $finalizers (print . "/finalizers") }}{{ end }}
  {{- end }}
  {{- if and $finalizers (or (has "update" $verbs) (has "patch" $verbs) (has "*" $verbs)) }}
  - {{ merge (dict "resources" $finalizers "verbs" (list "update")) (pick $rule "apiGroups" "resourceNames") | toJson }}
  {{- end }}
  {{- end }}
{{- include "fairlead.binding" (merge (dict "kind" "ClusterRole") $hooks) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fairlead-hooks
  namespace: {{ quote $namespace }}
  labels: {{- include "fairlead.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
{{- include "fairlead.binding" (merge (dict "kind" "Role" "in" $namespace) $hooks) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fairlead-hooks
  namespace: {{ quote $namespace }}
  labels: {{- include "fairlead.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.hooks.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: fairlead-hooks}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairlead-hooks
        {{- include "fairlead.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: fairlead-hooks
      {{- include "fairlead.pod" . | nindent 6 }}
      containers:
        - name: hooks
          {{- include "fairlead.container" . | nindent 10 }}
          args:
            - hooks
            - --leader-election
            - --leader-election-namespace={{ $namespace }}
            - --log-format=json
            - --log-level={{ .Values.logLevel }}
            {{- range .Values.hooks.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9999}
          livenessProbe:
            httpGet: {path: /healthz, port: 8081}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
          resources: {{ toJson .Values.hooks.resources }}
{{- end }}
