{{- if eq .Values.profile "scaled" }}
# Runs before the release's other objects exist, so it may use none of them.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "capiscope.name" . }}-migrate
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "capiscope.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template: {{- include "capiscope.pod" (dict "root" . "role" "migrate" "command" (list "capiscope" "migrate")) | nindent 4 }}
{{- end }}
