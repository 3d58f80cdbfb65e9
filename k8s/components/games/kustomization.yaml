# Mounts a shared volume of game builds in every replica.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [claim.yaml]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: arbiter }
      spec:
        template:
          spec:
            volumes:
              - name: games
                emptyDir: null
                persistentVolumeClaim: { claimName: arbiter-games, readOnly: true }
