{{- define "hooks.job" -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-weight: {{ .weight | quote }}
    {{- with .policy }}
    helm.sh/hook-delete-policy: {{ . }}
    {{- end }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: run, image: example.invalid/run, args: ["revision {{ .release.Revision }}", "upgrade {{ .release.IsUpgrade }}"]}
{{- end }}
