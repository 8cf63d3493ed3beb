{{- $name := include "wakeless.name" . -}}
{{- if and .Values.takeOver .Values.instanceId }}{{ fail "set `instanceId` or `takeOver`, not both" }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "wakeless.metadata" . | nindent 2 }}
data:
  config.json: | {{- include "wakeless.config" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "wakeless.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wakeless.selector" . | nindent 6 }}
---
{{- $args := list "controller" "--config=/etc/wakeless/config.json" "--listen=:9090" (printf "--%s=%s" (ternary "namespace" "controller-namespace" .Values.singleNamespace) .Release.Namespace) }}
{{- with .Values.instanceId }}{{ $args = append $args (print "--instance-id=" .) }}{{ end }}
{{- if .Values.korifi }}{{ $args = append $args "--korifi" }}{{ end }}
{{- if .Values.takeOver }}{{ $args = append $args "--take-over" }}{{ end }}
{{- with .Values.leaseDurationSeconds }}{{ $args = append $args (printf "--lease-duration=%vs" .) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "wakeless.metadata" . | nindent 2 }}
spec: {{- include "wakeless.deployment" (dict "root" . "role" "controller" "account" $name "selector" (include "wakeless.selector" . | fromYaml) "args" $args "values" .Values) | nindent 2 }}
