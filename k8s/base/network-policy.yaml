apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: capsvc
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: capsvc
  policyTypes: [Ingress, Egress]
  ingress:
    # Label the namespaces of the ingress controller, Prometheus and any CI runners.
    - from:
        - namespaceSelector:
            matchLabels:
              capsvc-client: "true"
      ports:
        - port: http
  egress:
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
    # Redis, Redis with TLS, and Sentinel. Add yours if it listens elsewhere.
    - ports:
        - port: 6379
        - port: 6380
        - port: 26379
