# The base, with a Redis of its own. docs/deploying.md says what to fill in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capsvc
resources:
  - ../base
  - redis.yaml
  - network-policy.yaml
patches:
  - path: use-redis.yaml
  # Narrows the base's rule for Redis from any address to this server.
  - target:
      kind: NetworkPolicy
      name: capsvc
    patch: |
      - op: replace
        path: /spec/egress/1
        value:
          to:
            - podSelector:
                matchLabels:
                  app.kubernetes.io/name: redis
          ports:
            - port: 6379
