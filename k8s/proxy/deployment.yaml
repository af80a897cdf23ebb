apiVersion: apps/v1
kind: Deployment
metadata:
  name: capsvc-proxy
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: capsvc-proxy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capsvc-proxy
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A proxy that is told to stop lets the answers under way end.
      terminationGracePeriodSeconds: 600
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: proxy
          image: capsvc
          args:
            - proxy
            - --team
            - --pool=gpu
            - --upstream=http://model-server:8000
            - --url=http://capsvc:7420
            - --listen=:7421
            - --tls-cert=/etc/capsvc/tls.crt
            - --tls-key=/etc/capsvc/tls.key
          env:
            - name: CAPSVC_UPSTREAM_KEY
              valueFrom:
                secretKeyRef:
                  name: capsvc-upstream
                  key: key
          ports:
            - name: https
              containerPort: 7421
          # Every path needs a token, so a probe can only connect. One that went on would fill the log.
          startupProbe:
            periodSeconds: 1
            failureThreshold: 30
            tcpSocket:
              port: https
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tls
              mountPath: /etc/capsvc
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: capsvc-proxy-tls
            defaultMode: 0440
