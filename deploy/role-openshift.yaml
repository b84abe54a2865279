# In addition to role.yaml, on clusters that serve OpenShift's Machine API. Only there are Nodes read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capiscope-reader-openshift
rules:
  - apiGroups: [machine.openshift.io]
    resources: [controlplanemachinesets, machines, machinesets]
    verbs: [get, list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [get, list, watch]
  - apiGroups: [config.openshift.io]
    resources: [clusterversions, infrastructures]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capiscope-reader-openshift
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capiscope-reader-openshift
subjects:
  - kind: ServiceAccount
    name: capiscope-reader
    namespace: capiscope-reader
