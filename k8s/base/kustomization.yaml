# capsvc on a Redis that you already run. docs/deploying.md says what to fill in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capsvc
resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - network-policy.yaml
  # For a cluster with an Ingress controller and no Gateway, make this ingress.yaml.
  - route.yaml
images:
  - name: capsvc
    newName: registry.example.com/capsvc
    newTag: VERSION
# Any flag, as its environment variable. Changing one restarts the replicas one at a time.
configMapGenerator:
  - name: capsvc-settings
    literals:
      - CAPSVC_CAP=4
      # "request" holds a slot for one model request at a time, which suits a hosted provider.
      - CAPSVC_PER=subagent
