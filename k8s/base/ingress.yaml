# Stands in for route.yaml where there is no Gateway; see kustomization.yaml.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: capsvc
  # A call parks for up to half a lease, and the event stream never ends. These are for
  # ingress-nginx, which is retired. For another controller, see "Proxies" in docs/deploying.md.
  annotations:
    nginx.ingress.kubernetes.io/proxy-read-timeout: "120"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "120"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
spec:
  tls:
    - hosts: [capsvc.example.com]
      secretName: capsvc-tls
  rules:
    - host: capsvc.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: capsvc
                port:
                  name: http
