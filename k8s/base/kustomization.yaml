apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: arbiter
labels:
  - pairs: { app.kubernetes.io/name: arbiter }
    includeSelectors: true
resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - scaling.yaml
  - network-policy.yaml
configMapGenerator:
  - name: arbiter
    files: [arbiter.toml]
images:
  - name: arbiter
    newTag: 0.1.0
