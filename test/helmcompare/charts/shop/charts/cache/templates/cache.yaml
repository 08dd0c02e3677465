apiVersion: v1
kind: Service
metadata: {name: cache, labels: {region: {{ .Values.global.region }}, size: "{{ .Values.size }}"}}
spec:
  type: LoadBalancer
  ports: [{port: 6379}]
