apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: capsvc
spec:
  parentRefs:
    # Your Gateway, and its listener with TLS: every call carries a token.
    - name: shared
      namespace: gateways
      sectionName: https
  hostnames: [capsvc.example.com]
  rules:
    - backendRefs:
        - name: capsvc
          port: 7420
      # Zero is no limit. A call parks for up to half a lease, and the event stream never ends.
      timeouts:
        request: 0s
        backendRequest: 0s
