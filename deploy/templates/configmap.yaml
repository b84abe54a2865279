{{- define "capiscope.sources" }}
{{- $sources := list }}
{{- with .Values.thisCluster }}
  {{- if .enabled }}
    {{- $source := dict "name" .name "inCluster" true "namespaces" .namespaces }}
    {{- with .kubectlContext }}{{ $_ := set $source "kubectlContext" . }}{{ end }}
    {{- $sources = append $sources $source }}
  {{- end }}
{{- end }}
{{- range .Values.sources }}
  {{- $source := omit . "secret" "key" }}
  {{- if .secret }}
    {{- $_ := set $source "kubeconfig" (printf "/etc/capiscope/kubeconfigs/%s/%s" .secret (.key | default "kubeconfig")) }}
  {{- end }}
  {{- $sources = append $sources $source }}
{{- end }}
{{- $file := dict "defaults" .Values.defaults "sources" $sources }}
{{- /* The fleet's settings, which have the same names in the values and in the file. */}}
{{- range $key := list "releaseFeed" "plans" "labels" "links" }}
  {{- with get $.Values $key }}{{ $_ := set $file $key . }}{{ end }}
{{- end }}
{{- $routes := list }}
{{- range .Values.notifications }}
  {{- $route := omit . "secret" "key" }}
  {{- if .secret }}
    {{- $_ := set $route "urlFile" (printf "/etc/capiscope/notifications/%s/%s" .secret (.key | default "url")) }}
  {{- end }}
  {{- $routes = append $routes $route }}
{{- end }}
{{- with $routes }}{{ $_ := set $file "notifications" . }}{{ end }}
{{- toYaml $file }}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata: {{- include "capiscope.metadata" . | nindent 2 }}
data:
  sources.yaml: | {{- include "capiscope.sources" . | nindent 4 }}
  {{- with .Values.access.groups }}
  groups.yaml: | {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if .Values.oauth2Proxy.enabled }}
  oauth2-proxy.yaml: | {{- include "capiscope.proxyConfig" . | nindent 4 }}
  {{- end }}
