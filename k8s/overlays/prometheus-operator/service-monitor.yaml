apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: arbiter
  labels: { app.kubernetes.io/name: arbiter }
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: arbiter }
  endpoints:
    - { port: admin, path: /metrics, interval: 15s }
