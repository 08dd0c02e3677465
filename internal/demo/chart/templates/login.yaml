{{- /* As most charts do it: make up a password, unless the cluster has one. */ -}}
{{- $existing := lookup "v1" "Secret" .Release.Namespace "login" -}}
apiVersion: v1
kind: Secret
metadata:
  name: login
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) $existing | quote }}
