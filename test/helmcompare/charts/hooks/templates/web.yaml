apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      containers: [{name: web, image: example.invalid/web}]
{{- if .Values.podAnnotations }}
---
# This comes and goes, so that pruning has a place among the hooks.
apiVersion: v1
kind: ConfigMap
metadata: {name: annotated}
{{- end }}
