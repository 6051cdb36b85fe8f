{{- range $values := list "core" "bootstrap" "controlPlane" "infrastructure" "ipam" "runtimeExtension" "addon" }}
{{- range $name, $provider := get $.Values $values }}
{{- $usual := ternary "capi-system" (printf "%s-%s-system" $name (kebabcase $values)) (eq $values "core") }}
{{- $namespace := $provider.namespace | default $usual }}
{{- $spec := omit $provider "namespace" "createNamespace" }}
{{- if and $.Values.configSecret (not (hasKey $spec "configSecret")) }}
{{- $_ := set $spec "configSecret" $.Values.configSecret }}
{{- end }}
{{- if dig "createNamespace" true $provider }}
---
{{ include "common.namespace" (dict "root" $ "name" $namespace) }}
{{- end }}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: {{ ternary "IPAM" (title $values) (eq $values "ipam") }}Provider
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
