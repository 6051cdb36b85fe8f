{{/*
A namespace that is created if absent, and kept on uninstall. Takes a dict: root, name, and optionally labels.
Subcharts share nothing but .Release, so the note that one has rendered it is left there.
*/}}
{{- define "common.namespace" -}}
{{- $release := .root.Release -}}
{{- $note := printf "rendered-%s" .name -}}
{{- $live := lookup "v1" "Namespace" "" .name -}}
{{- $ours := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $release.Name -}}
{{- if and (ne .name $release.Namespace) (not (hasKey $release $note)) (or (not $live) $ours) -}}
{{- $_ := set $release $note true -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .name }}
  {{- with .labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
{{- end }}

{{/* The same, for privileged pods. */}}
{{- define "common.privilegedNamespace" -}}
{{- $labels := dict "security.openshift.io/scc.podSecurityLabelSync" "false" -}}
{{- range list "enforce" "audit" "warn" }}
{{- $_ := set $labels (printf "pod-security.kubernetes.io/%s" .) "privileged" }}
{{- end -}}
{{ include "common.namespace" (dict "root" .root "name" .name "labels" $labels) }}
{{- end }}
