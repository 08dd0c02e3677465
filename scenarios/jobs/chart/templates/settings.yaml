apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  version: {{ .Values.version }}
  revision: "{{ .Release.Revision }}"
