apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hatchway
  namespace: hatchway-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, delete]
  # A WebSocket starts as a GET, and newer servers ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # Only for `hatchway doctor`.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hatchway
  namespace: hatchway-sandboxes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hatchway}
subjects:
  - {kind: ServiceAccount, name: hatchway, namespace: hatchway}
