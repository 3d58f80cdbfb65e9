# Headless, so that its name gives every replica's address and a client can spread battles over them.
apiVersion: v1
kind: Service
metadata:
  name: arbiter
spec:
  clusterIP: None
  ports:
    - { name: grpc, port: 7700, targetPort: grpc }
    - { name: admin, port: 7701, targetPort: admin }
