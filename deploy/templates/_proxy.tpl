{{/* Only this form of oauth2-proxy's configuration can add a header of our own. It needs v7.14 or later. */}}
{{- define "capiscope.proxyConfig" -}}
server:
  bindAddress: ":4180"
upstreamConfig:
  upstreams:
    - {id: capiscope, path: /, uri: "http://127.0.0.1:8000", passHostHeader: true}
# Whatever a client sends under these names is dropped.
injectRequestHeaders:
  - name: X-Capiscope-Proxy-Secret
    preserveRequestValue: false
    values: [{secretSource: {fromFile: /etc/capiscope/proxy/secret}}]
  - name: X-Forwarded-User
    preserveRequestValue: false
    values: [{claimSource: {claim: user}}]
  - name: X-Forwarded-Groups
    preserveRequestValue: false
    values: [{claimSource: {claim: groups}}]
providers:
  {{- with .Values.oauth2Proxy }}
  - id: oidc
    provider: oidc
    clientID: {{ .clientId | quote }}
    clientSecretFile: /etc/capiscope/oidc/client-secret
    scope: {{ .scope | quote }}
    code_challenge_method: S256
    oidcConfig:
      issuerURL: {{ .issuerUrl | quote }}
      insecureSkipNonce: false
      emailClaim: email
      groupsClaim: {{ .groupsClaim | quote }}
      audienceClaims: [aud]
  {{- end }}
{{- end }}

{{/* The secret that proves a request came through the proxy. It is made for each pod and never leaves it. */}}
{{- define "capiscope.proxySecretContainer" -}}
- name: proxy-secret
  image: {{ include "capiscope.image" . }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  command: [python, -c, "import pathlib, secrets, sys; pathlib.Path(sys.argv[1]).write_text(secrets.token_hex(32))"]
  args: [/etc/capiscope/proxy/secret]
  volumeMounts:
    - {name: proxy, mountPath: /etc/capiscope/proxy}
  resources: {{- toYaml .Values.oauth2Proxy.resources | nindent 4 }}
  {{- include "capiscope.confined" . | nindent 2 }}
{{- end }}

{{- define "capiscope.proxyContainer" -}}
{{- $prefix := include "capiscope.prefix" . -}}
- name: oauth2-proxy
  image: {{ .Values.oauth2Proxy.image | quote }}
  args:
    - --alpha-config=/etc/capiscope/config/oauth2-proxy.yaml
    - --proxy-prefix={{ $prefix }}/oauth2
    - --redirect-url={{ .Values.publicUrl | trimSuffix "/" }}/oauth2/callback
    - --cookie-name=capiscope
    - --cookie-path={{ $prefix | default "/" }}
    - --cookie-secure={{ hasPrefix "https:" .Values.publicUrl }}
    - --cookie-samesite=lax
    - --cookie-expire={{ .Values.oauth2Proxy.sessionLength }}
    - --session-cookie-minimal
    - --skip-provider-button
    - --silence-ping-logging
    # Scripts bring a token instead of a cookie. capiscope refuses a request that has neither.
    - {{ printf "--skip-auth-route=^%s/(api/v1/|metrics$)" (regexQuoteMeta $prefix) | quote }}
    {{- range .Values.oauth2Proxy.emailDomains }}
    - {{ print "--email-domain=" . | quote }}
    {{- end }}
    {{- range .Values.oauth2Proxy.extraArgs }}
    - {{ quote . }}
    {{- end }}
  env:
    - name: OAUTH2_PROXY_COOKIE_SECRET
      valueFrom: {secretKeyRef: {name: {{ .Values.oauth2Proxy.secret | quote }}, key: cookie-secret}}
  ports:
    - {name: proxy, containerPort: 4180}
  livenessProbe: {httpGet: {path: /ping, port: proxy}, timeoutSeconds: 5}
  readinessProbe: {httpGet: {path: /ready, port: proxy}, timeoutSeconds: 5}
  volumeMounts:
    - {name: config, mountPath: /etc/capiscope/config, readOnly: true}
    - {name: proxy, mountPath: /etc/capiscope/proxy, readOnly: true}
    - {name: oidc, mountPath: /etc/capiscope/oidc, readOnly: true}
  resources: {{- toYaml .Values.oauth2Proxy.resources | nindent 4 }}
  {{- include "capiscope.confined" . | nindent 2 }}
{{- end }}
