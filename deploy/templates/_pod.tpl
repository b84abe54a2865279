{{- define "capiscope.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A pod template. `role` is web, worker, beat or migrate, and decides which credentials the pod gets. */}}
{{- define "capiscope.pod" -}}
{{- $role := .role }}
{{- $command := .command }}
{{- with .root }}
{{- $single := eq .Values.profile "single" }}
{{- $serves := eq $role "web" }}
{{- $polls := or $single (eq $role "worker") }}
{{- /* Workers take their sources from the database, but `capiscope doctor` in their pods needs the list. */}}
{{- $hasSources := or $polls (eq $role "beat") }}
{{- $behindProxy := and $serves (eq .Values.access.mode "proxy") }}
{{- $sidecar := and $serves .Values.oauth2Proxy.enabled }}
{{- $readsThisCluster := and $polls .Values.thisCluster.enabled }}
{{- $receivers := list }}
{{- range .Values.notifications }}
  {{- if and $polls .secret }}{{ $receivers = append $receivers .secret | uniq | sortAlpha }}{{ end }}
{{- end }}
{{- $kubeconfigs := list }}
{{- range .Values.sources }}
  {{- if and $polls .secret }}{{ $kubeconfigs = append $kubeconfigs .secret | uniq | sortAlpha }}{{ end }}
{{- end -}}
metadata:
  labels:
    {{- include "capiscope.labels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
  annotations:
    kubectl.kubernetes.io/default-container: capiscope
    {{- if $behindProxy }}
    # Groups are read at start-up. The source list needs no restart.
    checksum/access: {{ list .Values.access .Values.oauth2Proxy | toJson | sha256sum | quote }}
    {{- end }}
    {{- with .Values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- if eq $role "migrate" }}
  restartPolicy: Never
  {{- end }}
  {{- if $polls }}
  serviceAccountName: {{ include "capiscope.name" . }}
  {{- end }}
  automountServiceAccountToken: {{ and $readsThisCluster (not $sidecar) }}
  enableServiceLinks: false
  securityContext: {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- with $value }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- if $sidecar }}
  initContainers: {{- include "capiscope.proxySecretContainer" . | nindent 4 }}
  {{- end }}
  containers:
    - name: capiscope
      image: {{ include "capiscope.image" . }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: {{ toJson $command }}
      env:
        {{- if not $single }}
        - name: CAPISCOPE_DATABASE_URL
          valueFrom: {secretKeyRef: {name: {{ .Values.databaseSecret | quote }}, key: url}}
        - {name: CAPISCOPE_DATA_DIR, value: /tmp}
        {{- end }}
        {{- if has $role (list "worker" "beat") }}
        - name: CAPISCOPE_BROKER_URL
          valueFrom: {secretKeyRef: {name: {{ .Values.brokerSecret | quote }}, key: url}}
        {{- end }}
        {{- if $hasSources }}
        - {name: CAPISCOPE_CONFIG, value: /etc/capiscope/config/sources.yaml}
        {{- end }}
        {{- if $serves }}
        {{- $service := print (include "capiscope.name" .) "." .Release.Namespace }}
        {{- $hosts := list "$(POD_IPS)" (include "capiscope.name" .) $service (print $service ".svc") (print $service ".svc.cluster.local") }}
        - name: POD_IPS
          valueFrom: {fieldRef: {fieldPath: status.podIPs}}
        - {name: CAPISCOPE_ALLOWED_HOSTS, value: {{ concat $hosts .Values.allowedHosts | join "," | quote }}}
        - {name: CAPISCOPE_PUBLIC_URL, value: {{ .Values.publicUrl | quote }}}
        - {name: CAPISCOPE_ACCESS, value: {{ .Values.access.mode }}}
        {{- end }}
        {{- if and (eq $role "worker") .Values.notifications }}
        # For the links in messages. A public URL is refused without a sign-in, though a worker serves nothing.
        - {name: CAPISCOPE_PUBLIC_URL, value: {{ .Values.publicUrl | quote }}}
        - {name: CAPISCOPE_ACCESS, value: token}
        {{- end }}
        {{- if $behindProxy }}
        - {name: CAPISCOPE_GROUPS_FILE, value: /etc/capiscope/config/groups.yaml}
        - {name: CAPISCOPE_PROXY_SECRET_FILE, value: /etc/capiscope/proxy/secret}
        {{- end }}
        {{- with .Values.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- if $serves }}
      ports:
        - {name: web, containerPort: 8000}
      # Ten minutes, since the single pod migrates before it listens.
      startupProbe: {httpGet: {path: /healthz, port: web}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 300}
      livenessProbe: {httpGet: {path: /healthz, port: web}, timeoutSeconds: 10, failureThreshold: 6}
      readinessProbe: {httpGet: {path: /readyz, port: web}, timeoutSeconds: 10}
      {{- end }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $single }}
        - {name: data, mountPath: /data}
        {{- end }}
        {{- if or $hasSources $behindProxy }}
        - {name: config, mountPath: /etc/capiscope/config, readOnly: true}
        {{- end }}
        {{- if $behindProxy }}
        - {name: proxy, mountPath: /etc/capiscope/proxy, readOnly: true}
        {{- end }}
        {{- if and $readsThisCluster $sidecar }}
        - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        {{- end }}
        {{- range $index, $secret := $kubeconfigs }}
        - {name: kubeconfig-{{ $index }}, mountPath: {{ print "/etc/capiscope/kubeconfigs/" $secret | quote }}, readOnly: true}
        {{- end }}
        {{- range $index, $secret := $receivers }}
        - {name: receiver-{{ $index }}, mountPath: {{ print "/etc/capiscope/notifications/" $secret | quote }}, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      resources: {{- (get .Values $role | default .Values.beat).resources | toYaml | nindent 8 }}
      {{- include "capiscope.confined" . | nindent 6 }}
    {{- if $sidecar }}{{ include "capiscope.proxyContainer" . | nindent 4 }}{{ end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if $single }}
    - name: data
      persistentVolumeClaim: {claimName: {{ .Values.storage.existingClaim | default (include "capiscope.name" .) | quote }}}
    {{- end }}
    {{- if or $hasSources $behindProxy }}
    - {name: config, configMap: {name: {{ include "capiscope.name" . }}}}
    {{- end }}
    {{- if $sidecar }}
    - {name: proxy, emptyDir: {medium: Memory}}
    - {name: oidc, secret: {secretName: {{ .Values.oauth2Proxy.secret | quote }}}}
    {{- else if $behindProxy }}
    - {name: proxy, secret: {secretName: {{ .Values.access.proxySecret | quote }}}}
    {{- end }}
    {{- if and $readsThisCluster $sidecar }}
    # Mounted automatically, the token would be in the proxy's container too.
    - name: account
      projected:
        sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
    {{- end }}
    {{- range $index, $secret := $kubeconfigs }}
    # Optional, so that a missing Secret fails its own source and not the pod.
    - {name: kubeconfig-{{ $index }}, secret: {secretName: {{ quote $secret }}, optional: true}}
    {{- end }}
    {{- range $index, $secret := $receivers }}
    - {name: receiver-{{ $index }}, secret: {secretName: {{ quote $secret }}, optional: true}}
    {{- end }}
    {{- with .Values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
{{- end }}
