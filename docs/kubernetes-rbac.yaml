# The least that the kubernetes provider needs. Apply it in the Deployment's namespace, put your Deployment's name under
# resourceNames, and run Node-RED's pod with serviceAccountName: headroom.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: headroom
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom
rules:
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [my-service]
    verbs: [get, patch]
  # Patching sets pod-deletion-cost, so that the pod that was drained is the one that goes.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, patch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom
subjects:
  - kind: ServiceAccount
    name: headroom
