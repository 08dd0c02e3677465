{{- if .Values.serviceMonitor.enabled }}
{{- $scheme := include "fairlead.scheme" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: fairlead-hub
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "fairlead.labels" . | fromYaml | merge (dict) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fairlead-hub}
  endpoints:
    - port: {{ $scheme }}
      scheme: {{ $scheme }}
      interval: {{ .Values.serviceMonitor.interval | quote }}
      {{- if .Values.tls.secretName }}
      tlsConfig: {{ dict "serverName" (urlParse (include "fairlead.url" .)).hostname | merge (dict) .Values.serviceMonitor.tlsConfig | toJson }}
      {{- end }}
{{- if .Values.hooks.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fairlead-hooks
  namespace: {{ .Values.hooks.namespace | quote }}
  labels: {{ include "fairlead.labels" . | fromYaml | merge (dict) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fairlead-hooks}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fairlead-hub
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "fairlead.labels" . | fromYaml | merge (dict) .Values.prometheusRule.labels | toJson }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
