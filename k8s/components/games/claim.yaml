apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: arbiter-games
  namespace: arbiter
spec:
  # The replicas read it while a release job writes.
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 10Gi }
