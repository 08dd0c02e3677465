apiVersion: v1
kind: Secret
metadata:
  name: db
data:
  password: {{ randAlphaNum 20 | b64enc | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app
data:
  key: "{{ .Values.v }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}"
{{- if .Values.migrate }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-rollback"}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: web}]}}
{{- end }}
