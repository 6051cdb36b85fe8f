{{/*
All that runs a controller. Takes a dict: root, and optionally args and env (lists).
The chart adds its own rights with common.clusterRole and common.role.
*/}}
{{- define "common.controller" -}}
{{- $root := .root -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "common.metadata" $root | nindent 2 }}
---
{{ include "common.deployment" . }}
---
{{ include "common.leaseRole" $root }}
---
{{ include "common.network" $root }}
{{- if gt (int $root.Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "common.metadata" $root | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      shoal.dev/service: {{ $root.Chart.Name }}
{{- end }}
{{- end }}

{{- define "common.deployment" -}}
{{- $root := .root -}}
{{- $values := $root.Values -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "common.metadata" $root | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      shoal.dev/service: {{ $root.Chart.Name }}
  template:
    metadata:
      labels: {{- include "common.labels" $root | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $root.Chart.Name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector: {{- merge (deepCopy $values.nodeSelector) (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      {{- with $values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with $values.global.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if gt (int $values.replicas) 1 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              shoal.dev/service: {{ $root.Chart.Name }}
      {{- end }}
      containers:
        - name: {{ $root.Chart.Name }}
          image: {{ include "common.image" (list $root $root.Chart.Name) | quote }}
          imagePullPolicy: {{ $values.global.imagePullPolicy }}
          command: [/{{ $root.Chart.Name }}]
          args:
            - --listen=:8080
            - --log-level={{ $values.logLevel }}
            {{- range .args }}
            - {{ replace "$" "$$" . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- with concat (.env | default list) $values.global.env $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
{{- end }}
