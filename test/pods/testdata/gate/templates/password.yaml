{{- $existing := lookup "v1" "Secret" .Release.Namespace "gate-password" }}
apiVersion: v1
kind: Secret
metadata: {name: gate-password}
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) $existing }}
