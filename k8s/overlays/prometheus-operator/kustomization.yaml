apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: arbiter
resources:
  - ../../base
  - service-monitor.yaml
  - rules.generated.yaml
  - ../../../deploy/grafana
