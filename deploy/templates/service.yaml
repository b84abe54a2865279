apiVersion: v1
kind: Service
metadata: {{- include "capiscope.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "capiscope.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: web, port: 8000, targetPort: web}
    {{- if .Values.oauth2Proxy.enabled }}
    - {name: proxy, port: 4180, targetPort: proxy}
    {{- end }}
{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.publicUrl).hostname | lower }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "capiscope.metadata" . | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: {{ include "capiscope.prefix" . | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "capiscope.name" . }}
                port: {name: {{ .Values.oauth2Proxy.enabled | ternary "proxy" "web" }}}
{{- end }}
