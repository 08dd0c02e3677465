{{- $scheme := include "fairlead.scheme" . }}
apiVersion: v1
kind: Service
metadata:
  name: fairlead-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: fairlead-hub
    {{- include "fairlead.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  {{- if not (or .Values.tls.secretName .Values.behindProxy (eq .Values.service.type "ClusterIP")) }}
  {{- fail "this service.type would offer plain HTTP past the ingress: keep ClusterIP, or set tls.secretName, or behindProxy if that is meant" }}
  {{- end }}
  type: {{ .Values.service.type }}
  selector: {app.kubernetes.io/name: fairlead-hub}
  ports:
    - name: {{ $scheme }}
      appProtocol: {{ $scheme }}
      port: {{ .Values.service.port | default (eq $scheme "https" | ternary 443 80) }}
      targetPort: 8080
{{- if .Values.ingress.enabled }}
{{- $host := required "set ingress.host" .Values.ingress.host | quote }}
{{- /* No standard field tells an ingress to speak TLS to its backend. Annotations that the user gives win over these. */}}
{{- $annotations := deepCopy (.Values.ingress.annotations | default dict) }}
{{- if .Values.tls.secretName }}
{{- $_ := merge $annotations (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS" "haproxy.org/server-ssl" "true" "route.openshift.io/termination" "reencrypt") }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: fairlead-hub
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairlead.labels" . | nindent 4 }}
  annotations: {{ toJson $annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    {{- if .Values.ingress.secretName }}
    - {hosts: [{{ $host }}], secretName: {{ quote .Values.ingress.secretName }}}
    {{- else if .Capabilities.APIVersions.Has "route.openshift.io/v1" }}
    # OpenShift makes no Route for a host that is listed without a Secret. An empty entry asks for its default certificate.
    - {}
    {{- else }}
    - hosts: [{{ $host }}]
    {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: fairlead-hub, port: {name: {{ $scheme }}}}
{{- end }}
