{{- if .Values.prometheusOperator.enabled }}
{{- $metadata := include "wakeless.metadata" . | fromYaml }}
{{- $metadata = merge $metadata (dict "labels" .Values.prometheusOperator.labels) -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ include "wakeless.name" . }}
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [wakeless, wakeless-server] }
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
