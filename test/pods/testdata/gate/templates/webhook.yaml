apiVersion: apps/v1
kind: Deployment
metadata: {name: gate}
spec:
  selector:
    matchLabels: {app: gate}
  template:
    metadata:
      labels: {app: gate}
    spec:
      serviceAccountName: gate
      containers:
        - name: gate
          image: {{ .Values.image }}
          args: [serve]
          env:
            - {name: VERSION, value: {{ quote .Chart.Version }}}
            - {name: MAX_WEIGHT, value: {{ quote .Values.maxWeight }}}
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 1
          volumeMounts:
            - {name: tls, mountPath: /tls}
      volumes:
        - {name: tls, secret: {secretName: gate-tls}}
---
apiVersion: v1
kind: Service
metadata: {name: gate}
spec:
  selector: {app: gate}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: gate}
webhooks:
  - name: gate.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: gate}
    rules:
      - {apiGroups: [example.com], apiVersions: [v1], resources: [parcels], operations: [CREATE]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gate}
rules:
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [gate], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}
subjects:
  - {kind: ServiceAccount, name: gate, namespace: {{ .Release.Namespace }}}
