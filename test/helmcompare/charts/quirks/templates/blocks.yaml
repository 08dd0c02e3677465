apiVersion: v1
kind: ConfigMap
metadata: {name: kept-breaks, labels: {{ toJson .Values.commonLabels }}}
data:
  text: |+
    one

---
apiVersion: v1
kind: ConfigMap
metadata: {name: last-block}
data:
  text: |
    two
