{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "capiscope.metadata" . | nindent 2 }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "capiscope.selector" . | nindent 6 }}
  endpoints:
    - port: web
      interval: 1m
      scrapeTimeout: 30s
      # `namespace` is the cluster's, not this pod's.
      honorLabels: true
      {{- with .Values.monitoring.tokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "capiscope.metadata" . | nindent 2 }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "capiscope.name" . }}-grafana
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "capiscope.labels" . | nindent 4 }}
    {{- toYaml .Values.monitoring.grafanaLabels | nindent 4 }}
data:
  capiscope.json: {{ .Files.Get "grafana.json" | quote }}
{{- end }}
