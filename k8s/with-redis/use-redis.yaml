apiVersion: apps/v1
kind: Deployment
metadata:
  name: capsvc
spec:
  template:
    spec:
      containers:
        - name: capsvc
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: capsvc-redis
                  key: password
            - name: CAPSVC_REDIS
              value: redis://:$(REDIS_PASSWORD)@redis:6379
              valueFrom: null
