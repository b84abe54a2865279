apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "capiscope.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- if .Values.thisCluster.enabled }}
{{- $role := print .Release.Namespace ":" (include "capiscope.name" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels: {{- include "capiscope.labels" . | nindent 4 }}
rules:
  {{- range .Values.thisCluster.openshift | ternary (list "role.yaml" "role-openshift.yaml") (list "role.yaml") }}
  {{- ($.Files.Get . | splitList "\n---" | first | fromYaml).rules | toYaml | nindent 2 }}
  {{- end }}
  {{- range .Values.thisCluster.extraControlPlanes }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ quote .resource }}], verbs: [get, list, watch]}
  {{- end }}
{{- range .Values.thisCluster.namespaces | uniq | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty . | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: {{ quote $role }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "capiscope.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "capiscope.name" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
