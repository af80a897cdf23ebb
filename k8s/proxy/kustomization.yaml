# A team's proxy in front of a GPU server, beside ../base. docs/proxy.md says what to fill in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capsvc
resources:
  - deployment.yaml
  - service.yaml
  - network-policy.yaml
images:
  - name: capsvc
    newName: registry.example.com/capsvc
    newTag: VERSION
