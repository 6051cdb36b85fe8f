{{/* How a controller's metrics are reached. It takes no other traffic. */}}
{{- define "common.network" -}}
apiVersion: v1
kind: Service
metadata: {{- include "common.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    shoal.dev/service: {{ .Chart.Name }}
  ports:
    - name: http
      port: 8080
{{- if and .Values.global.monitoring.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "common.metadata" . | nindent 2 }}
    {{- with .Values.global.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      shoal.dev/service: {{ .Chart.Name }}
  endpoints:
    - port: http
      honorLabels: true
{{- end }}
{{- if .Values.global.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "common.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      shoal.dev/service: {{ .Chart.Name }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: http
      {{- with .Values.global.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
