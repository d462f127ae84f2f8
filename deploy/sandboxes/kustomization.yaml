# All that the kubernetes backend needs of a cluster, wherever Hatchway itself runs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, rbac.yaml]
