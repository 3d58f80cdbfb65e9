apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: arbiter
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: arbiter }
  minReplicas: 3
  maxReplicas: 20
  metrics:
    # Half, so that two replicas of three can take on a dead one's battles and replay them.
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 50 }
  behavior:
    # Each replica that goes costs a replay of its battles.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Pods, value: 1, periodSeconds: 120 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: arbiter
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: arbiter }
