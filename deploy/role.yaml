# All that capiscope needs on a management cluster: kubectl apply -f role.yaml
# On OpenShift, apply role-openshift.yaml too. The chart takes its rules from these two files.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capiscope-reader
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses, clusters, machinedeployments, machinepools, machines, machinesets]
    verbs: [get, list, watch]
  # Cluster API v1alpha1.
  - apiGroups: [cluster.k8s.io]
    resources: [clusters, machinedeployments, machines, machinesets]
    verbs: [get, list, watch]
  # Control planes. Add your provider's if it is missing, and drop those that you do not use.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources:
      - awsmanagedcontrolplanes
      - ck8scontrolplanes
      - k0scontrolplanes
      - k0smotroncontrolplanes
      - kamajicontrolplanes
      - kthreescontrolplanes
      - kubeadmcontrolplanes
      - microk8scontrolplanes
      - openshiftassistedcontrolplanes
      - rke2controlplanes
      - rosacontrolplanes
      - taloscontrolplanes
      - vclusters
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - azureasomanagedcontrolplanes
      - azuremanagedcontrolplanes
      - gcpmanagedcontrolplanes
      - ocimanagedcontrolplanes
      - vclusters
    verbs: [get, list, watch]
  # A profile shows that an EKS cluster has Fargate Nodes. Without this rule no EKS cluster is ever done.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsfargateprofiles]
    verbs: [get, list, watch]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes]
    verbs: [get, list, watch]
  - apiGroups: [rke.cattle.io]
    resources: [rkecontrolplanes]
    verbs: [get, list, watch]
  # Optional: the contract labels that reveal outdated template refs, and the providers' versions.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [clusterctl.cluster.x-k8s.io]
    resources: [providers]
    verbs: [get, list, watch]
  - apiGroups: [operator.cluster.x-k8s.io]
    resources:
      - addonproviders
      - bootstrapproviders
      - controlplaneproviders
      - coreproviders
      - infrastructureproviders
      - ipamproviders
      - runtimeextensionproviders
    verbs: [get, list, watch]
---
apiVersion: v1
kind: Namespace
metadata:
  # Not the namespace that capiscope is installed in, which `kubectl delete -f` would take along.
  name: capiscope-reader
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capiscope-reader
  namespace: capiscope-reader
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capiscope-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capiscope-reader
subjects:
  - kind: ServiceAccount
    name: capiscope-reader
    namespace: capiscope-reader
