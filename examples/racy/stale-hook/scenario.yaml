description: A hook called from a stale cache. It makes a second bucket, though the first is on record.
build:
  - go build -o ${BIN}/controller .
services:
  - {name: hook, body: "s3://bucket"}
programs:
  - name: controller
    command: ${BIN}/controller
    env: {HOOK: "${services.hook}"}
setup:
  - apply: ../operator/namespaces.yaml
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: photos, namespace: in}}
always:
  # A crash between the answer and the write repeats the call. No controller can prevent that, so it is allowed.
  - name: no call once the bucket is on record
    cel: |
      !history.exists(h, h.actor == 'controller' && h.resource == 'configmaps' &&
        calls.exists(c, c.seq > h.seq))
