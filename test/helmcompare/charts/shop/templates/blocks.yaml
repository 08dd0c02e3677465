apiVersion: v1
kind: ConfigMap
metadata: {name: kept-breaks}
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
