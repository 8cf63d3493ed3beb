{{/* The spec of the controller's Deployment, or of the server's. */}}
{{- define "wakeless.deployment" -}}
replicas: {{ .values.replicas }}
selector:
  matchLabels: {{ toJson .selector }}
strategy:
  type: RollingUpdate
  rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
template:
  metadata:
    labels: {{ toJson .selector }}
    annotations:
      wakeless.dev/config-digest: {{ include "wakeless.config" .root | printf "%s\n" | sha256sum | quote }}
      prometheus.io/scrape: "true"
      prometheus.io/port: "9090"
  spec:
    serviceAccountName: {{ .account }}
    enableServiceLinks: false
    nodeSelector: {{ toJson .root.Values.nodeSelector }}
    {{- with .root.Values.imagePullSecrets }}
    imagePullSecrets: {{ toJson . }}
    {{- end }}
    {{- with .root.Values.tolerations }}
    tolerations: {{ toJson . }}
    {{- end }}
    {{- with .root.Values.priorityClassName }}
    priorityClassName: {{ quote . }}
    {{- end }}
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{ toJson .selector }}
    securityContext:
      runAsNonRoot: true
      seccompProfile: { type: RuntimeDefault }
    containers:
      - name: {{ .role }}
        image: {{ include "wakeless.image" .root | quote }}
        args: {{ toJson .args }}
        {{- if eq .role "server" }}
        lifecycle: { preStop: { sleep: { seconds: 5 } } }
        {{- end }}
        ports:
          {{- if eq .role "server" }}
          - { name: https, containerPort: 2746 }
          {{- end }}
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
        resources: {{ toJson .values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
          - { name: config, mountPath: /etc/wakeless, readOnly: true }
          {{- if .values.tlsSecret }}
          - { name: secret, mountPath: /etc/wakeless-tls, readOnly: true }
          {{- end }}
    volumes:
      - name: config
        configMap: { name: {{ include "wakeless.name" .root }} }
      {{- with .values.tlsSecret }}
      - name: secret
        secret: { secretName: {{ quote . }} }
      {{- end }}
{{- end }}
