apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hatchway
resources: [service.yaml]
configMapGenerator:
  - name: hatchway
    files: [hatchway.yaml]
