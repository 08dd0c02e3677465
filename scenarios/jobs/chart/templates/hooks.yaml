# It stays, so the upgrade must tell its own from that of the install.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  labels:
    version: {{ .Values.version }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template: {{ include "shop.pod" . }}
---
# It is deleted as it ends, so after a crash only the agent's finalizer shows that it ran.
apiVersion: batch/v1
kind: Job
metadata:
  name: announce
  labels:
    version: {{ .Values.version }}
  annotations: {helm.sh/hook: post-upgrade}
spec:
  ttlSecondsAfterFinished: 0
  template: {{ include "shop.pod" . }}
