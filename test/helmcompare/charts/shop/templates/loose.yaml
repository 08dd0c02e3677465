---
# A document with nothing but a comment.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nulls
  labels:
    empty:
    repeated: first
    repeated: second
  annotations:
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}
{{- range until 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: twice}
data: {a: b}
{{- end }}
