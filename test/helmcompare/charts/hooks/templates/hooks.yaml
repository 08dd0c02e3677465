# Weights are numbers: as text, 10 would come before 9. With equal weights the name decides, whatever the kind.
{{ include "hooks.job" (dict "release" .Release "name" "a-last" "events" "pre-install,pre-upgrade" "weight" 10 "policy" "hook-succeeded") }}
---
{{ include "hooks.job" (dict "release" .Release "name" "migrate" "events" "pre-install,pre-upgrade,pre-rollback" "weight" 9) }}
---
{{ include "hooks.job" (dict "release" .Release "name" "drain" "events" "pre-delete" "weight" 0 "policy" "hook-failed") }}
---
{{ include "hooks.job" (dict "release" .Release "name" "tidy" "events" "post-delete" "weight" 0 "policy" "hook-succeeded,hook-failed") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: z-first
  annotations:
    helm.sh/hook: pre-install, pre-upgrade, post-delete
    helm.sh/hook-weight: "-5"
    helm.sh/hook-delete-policy: before-hook-creation, hook-succeeded
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plan
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "9"}
data:
  script: |
    echo {{ .Release.Revision }}
---
apiVersion: v1
kind: Pod
metadata:
  name: announce
  annotations: {helm.sh/hook: "post-install,post-upgrade,post-rollback"}
spec:
  restartPolicy: Never
  containers: [{name: run, image: example.invalid/run}]
---
# Neither tool runs a test unasked.
apiVersion: v1
kind: Pod
metadata:
  name: test-{{ randAlpha 5 | lower }}
  annotations: {helm.sh/hook: test}
spec:
  restartPolicy: Never
  containers: [{name: run, image: example.invalid/run}]
