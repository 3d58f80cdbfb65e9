# The secrets that the base names, from `deploy/make-secrets k8s/secrets/generated`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: arbiter
generatorOptions:
  # Running pods see a change only if the name stays the same.
  disableNameSuffixHash: true
secretGenerator:
  - name: arbiter-database
    envs: [generated/arbiter.env]
  - name: arbiter-tokens
    files: [generated/server/tokens]
  - name: arbiter-tls
    type: kubernetes.io/tls
    files: [generated/server/tls.crt, generated/server/tls.key]
