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
    # Label the namespaces of the Gateway's or the Ingress's proxies, Prometheus and any CI runners.
    - from:
        - namespaceSelector:
            matchLabels:
              capsvc-client: "true"
        # A load balancer that calls pods directly is in no namespace. Give its addresses:
        # - ipBlock: { cidr: 192.0.2.0/24 }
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
