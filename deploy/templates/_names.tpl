{{- define "capiscope.name" -}}
{{- $name := contains "capiscope" .Release.Name | ternary .Release.Name (print .Release.Name "-capiscope") -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "capiscope.selector" -}}
app.kubernetes.io/name: capiscope
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "capiscope.labels" -}}
{{ include "capiscope.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object that is named after the release. */}}
{{- define "capiscope.metadata" -}}
name: {{ include "capiscope.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "capiscope.labels" . | nindent 2 }}
{{- end }}

{{- define "capiscope.image" -}}
{{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{/* The path of publicUrl, with no slash at its end. */}}
{{- define "capiscope.prefix" -}}
{{ (urlParse .Values.publicUrl).path | trimSuffix "/" }}
{{- end }}
