{{- $env := list }}
{{- with .Values.githubTokenSecret }}
{{- $env = list (dict "name" "GITHUB_TOKEN" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "github-token"))) }}
{{- end }}
{{ include "common.controller" (dict "root" . "env" $env) }}
---
# The controller watches these settings, and `kubectl shoal` reads them to render as it does.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "common.metadata" . | nindent 2 }}
data:
  settings.yaml: {{ merge (pick .Values "secretNamespaces" "caBundle") .Values.clusterctl | toYaml | quote }}
