apiVersion: v1
kind: Namespace
metadata:
  name: arbiter
  labels:
    pod-security.kubernetes.io/enforce: restricted
