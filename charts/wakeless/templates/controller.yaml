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
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "wakeless.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "wakeless.selector" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: {{- include "wakeless.selector" . | nindent 8 }}
      annotations:
        wakeless.dev/config-digest: {{ include "wakeless.config" . | printf "%s\n" | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "wakeless.selector" . | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: controller
          image: {{ include "wakeless.image" . | quote }}
          args:
            - controller
            - --config=/etc/wakeless/config.json
            - --listen=:9090
            - --{{ ternary "namespace" "controller-namespace" .Values.singleNamespace }}={{ .Release.Namespace }}
            {{- with .Values.instanceId }}
            - --instance-id={{ . }}
            {{- end }}
            {{- if .Values.korifi }}
            - --korifi
            {{- end }}
            {{- if .Values.takeOver }}
            - --take-over
            {{- end }}
            {{- with .Values.leaseDurationSeconds }}
            - --lease-duration={{ . }}s
            {{- end }}
          ports:
            - { name: metrics, containerPort: 9090 }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            periodSeconds: 10
            failureThreshold: 12
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: config, mountPath: /etc/wakeless, readOnly: true }
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
