{{/* What kata-monitor needs beside its DaemonSet, under the original's names. */}}
{{- define "kata-config.scrapeRules" }}
- apiGroups: [""]
  resources: [services, endpoints, pods]
  verbs: [get, list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch]
{{- end }}

{{- if .Values.monitor.image }}
{{- $name := "openshift-sandboxed-containers-monitor" }}
{{- $namespace := .Values.originalNamespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: monitor
  namespace: {{ quote $namespace }}
  labels: {{- include "common.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: metrics
  namespace: {{ quote $namespace }}
  labels:
    name: {{ $name }}
spec:
  selector:
    name: {{ $name }}
  ports:
    - name: metrics
      port: 8090
{{- if and .Values.global.monitoring.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- merge (include "common.labels" . | fromYaml) .Values.global.monitoring.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      name: {{ $name }}
  endpoints:
    - port: metrics
{{- if include "common.onOpenShift" . }}
---
{{- $prometheus := list (dict "name" "prometheus-k8s" "namespace" "openshift-monitoring") }}
{{ include "common.grant" (dict "root" . "kind" "Role" "name" "shoal-kata-monitor-scrape" "namespace" $namespace "accounts" $prometheus "rules" (include "kata-config.scrapeRules" .)) }}
{{- end }}
{{- end }}
{{- end }}
