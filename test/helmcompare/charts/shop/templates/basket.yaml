apiVersion: shop.example.com/v1
kind: Basket
metadata: {name: first}
spec:
  colour: {{ .Values.colour }}
  release: {{ pick .Release "Name" "Namespace" "Revision" "IsInstall" "IsUpgrade" "Service" | toJson }}
  hasJobs: {{ .Capabilities.APIVersions.Has "batch/v1/Job" }}
  {{- if .Release.IsInstall }}
  firstTime: true # an upgrade drops it, and a rollback brings it back
  {{- end }}
