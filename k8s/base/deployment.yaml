apiVersion: apps/v1
kind: Deployment
metadata:
  name: capsvc
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: capsvc
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capsvc
    spec:
      automountServiceAccountToken: false
      # Service links would add variables such as CAPSVC_PORT among capsvc's own settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: capsvc
      containers:
        - name: capsvc
          image: capsvc
          args:
            - --listen=:7420
            - --tokens-file=/etc/capsvc/tokens
          envFrom:
            - configMapRef:
                name: capsvc-settings
          env:
            - name: CAPSVC_REDIS
              valueFrom:
                secretKeyRef:
                  name: capsvc-redis
                  key: url
            # With the memory limit below, this fits the 50,000 calls that a replica may park.
            - name: GOMEMLIMIT
              value: 1600MiB
          ports:
            - name: http
              containerPort: 7420
          # A new replica must reach Redis once, so a wrong URL stalls a rollout.
          startupProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 60
          # After that it stays in the Service. All replicas lose Redis together, and
          # callers should then get capsvc's explanation rather than a proxy's error.
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 3
            failureThreshold: 6
          lifecycle:
            # Keep serving until proxies have stopped sending calls here. A cloud's load
            # balancer takes longer: see docs/deploying.md.
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole folder: a subPath mount would not follow changes to the Secret.
            - name: tokens
              mountPath: /etc/capsvc
              readOnly: true
      volumes:
        - name: tokens
          secret:
            secretName: capsvc-tokens
            defaultMode: 0440
