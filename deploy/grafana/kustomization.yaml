# The dashboard as a config map. This file is here because kustomize reads no file above its folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: arbiter-dashboard
    files: [arbiter.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      # What Grafana's sidecar looks for.
      labels: { grafana_dashboard: "1" }
