apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: arbiter
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: arbiter }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: grpc }]
      from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: { arbiter-client: "true" }
    - ports: [{ port: admin }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
  egress:
    # DNS and PostgreSQL, wherever they are. Add the port of any relay that is subscribed to.
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
        - { port: 5432, protocol: TCP }
