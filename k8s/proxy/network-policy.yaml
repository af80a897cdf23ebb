# Lets the proxy call the service, which the base's own policy does not.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: capsvc-from-proxy
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: capsvc
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: capsvc-proxy
      ports:
        - port: http
