{{- $commands := dict "web" (list "capiscope" "serve" "--host" "*" "--port" "8000") }}
{{- if eq .Values.profile "scaled" }}
  {{- $commands = dict
    "web" (list "capiscope" "web" "--host" "*" "--port" "8000")
    "worker" (list "capiscope" "worker" "--concurrency" (toString .Values.worker.concurrency))
    "beat" (list "capiscope" "beat") }}
{{- end }}
{{- range $role, $command := $commands }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "capiscope.name" $ }}-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "capiscope.labels" $ | nindent 4 }}
spec:
  {{- if or (eq $.Values.profile "single") (eq $role "beat") }}
  # Two pods would contend for the volume, or for which list of sources counts.
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ (get $.Values $role).replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "capiscope.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template: {{- include "capiscope.pod" (dict "root" $ "role" $role "command" $command) | nindent 4 }}
{{- end }}
