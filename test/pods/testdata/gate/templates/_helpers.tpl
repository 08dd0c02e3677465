{{/* A hook Job that runs the program's .command at .events, as .account. */}}
{{- define "gate.job" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .command }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .account | default "default" }}
      containers:
        - name: {{ .command }}
          image: {{ .root.Values.image }}
          args: [{{ .command }}]
          env:
            - {name: NAMESPACE, value: {{ quote .root.Release.Namespace }}}
            - {name: VERSION, value: {{ quote .root.Chart.Version }}}
            - {name: TEST_URL, value: {{ quote .root.Values.testURL }}}
{{- end }}

{{/* The certificate Job's rights come before it, and go once it has passed. */}}
{{- define "gate.certify-rights" }}
  name: certify
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
