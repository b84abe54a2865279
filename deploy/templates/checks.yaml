{{- /* Values that do not go together. values.schema.json checks each one alone. */}}
{{- with .Values }}
{{- $proxy := eq .access.mode "proxy" }}
{{- if and (eq .profile "scaled") (not (and .databaseSecret .brokerSecret)) }}
  {{- fail "profile=scaled needs databaseSecret and brokerSecret, each a Secret with the key `url`." }}
{{- else if and (eq .profile "single") (or .databaseSecret .brokerSecret) }}
  {{- fail "databaseSecret and brokerSecret have no effect unless profile=scaled." }}
{{- else if and (not $proxy) (or .oauth2Proxy.enabled .access.groups .access.proxySecret) }}
  {{- fail "oauth2Proxy, access.groups and access.proxySecret need access.mode=proxy." }}
{{- else if and $proxy (not .access.groups) }}
  {{- fail "access.mode=proxy needs access.groups, or nobody could see anything." }}
{{- else if and $proxy (eq .oauth2Proxy.enabled (not (empty .access.proxySecret))) }}
  {{- fail "access.mode=proxy needs either oauth2Proxy.enabled or, for your own proxy, access.proxySecret." }}
{{- else if and (or .oauth2Proxy.enabled .ingress.enabled) (not .publicUrl) }}
  {{- fail "oauth2Proxy and ingress need publicUrl." }}
{{- else if and .oauth2Proxy.enabled (not (and .oauth2Proxy.issuerUrl .oauth2Proxy.clientId .oauth2Proxy.secret)) }}
  {{- fail "oauth2Proxy needs issuerUrl, clientId and secret." }}
{{- else if and .monitoring.serviceMonitor (ne .access.mode "anonymous") (not .monitoring.tokenSecret) }}
  {{- fail "monitoring.serviceMonitor needs monitoring.tokenSecret, since /metrics asks for sign-in." }}
{{- end }}
{{- $names := .thisCluster.enabled | ternary (list .thisCluster.name) list }}
{{- range .sources }}
  {{- if has .name $names }}
    {{- fail (printf "Two sources are named %q. Give each its own name." .name) }}
  {{- else if eq (empty .secret) (empty .ingested) }}
    {{- fail (printf "The source %q needs either `secret` or `ingested: true`." .name) }}
  {{- end }}
  {{- $names = append $names .name }}
{{- end }}
{{- end }}
