apiVersion: apps/v1
kind: Deployment
metadata:
  name: arbiter
spec:
  # There is no `replicas`: the autoscaler owns that, and applying this file would reset it.
  # A new replica has to be found through DNS before the old one hands its battles back.
  minReadySeconds: 40
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    spec:
      automountServiceAccountToken: false
      # The variables that it would add for this service begin with ARBITER_, as settings do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: arbiter }
      containers:
        - name: arbiter
          image: arbiter
          args: [serve, --config, /etc/arbiter/arbiter.toml]
          env:
            - name: ARBITER_DATABASE
              valueFrom:
                secretKeyRef: { name: arbiter-database, key: ARBITER_DATABASE }
          ports:
            - { name: grpc, containerPort: 7700 }
            - { name: admin, containerPort: 7701 }
          # Every build is compiled and tried before the first answer.
          startupProbe:
            httpGet: { path: /live, port: admin }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /live, port: admin }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
          # A CPU limit would throttle the shadows just when they have to catch up.
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/arbiter, readOnly: true }
            - { name: secrets, mountPath: /etc/arbiter-secrets, readOnly: true }
            - { name: games, mountPath: /games, readOnly: true }
            - { name: scratch, mountPath: /var/lib/arbiter }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: arbiter }
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret: { name: arbiter-tokens }
              - secret: { name: arbiter-tls }
        # The `games` component puts a claim here.
        - name: games
          emptyDir: {}
        # For the server's own copies of builds.
        - name: scratch
          emptyDir: { sizeLimit: 4Gi }
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
