# No hook, and the same in each revision. It is deleted as it ends, and neither a repair nor the upgrade may bring it back.
apiVersion: batch/v1
kind: Job
metadata:
  name: seed
  labels:
    version: any
spec:
  ttlSecondsAfterFinished: 0
  template: {{ include "shop.pod" . }}
