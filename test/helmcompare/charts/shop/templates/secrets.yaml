{{- $existing := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $existing }}
---
# This is new at each upgrade, and a rollback brings the old one back.
apiVersion: v1
kind: Secret
metadata: {name: session}
stringData:
  key: {{ randAlphaNum 16 | quote }}
