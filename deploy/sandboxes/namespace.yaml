# Keep nothing else here: whoever may create pods in a namespace can read its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: hatchway-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: hatchway-sandboxes
automountServiceAccountToken: false
---
# The second layer, behind the seccomp filter. Exec does not use the pod's network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: hatchway-sandboxes
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
