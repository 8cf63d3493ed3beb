{{- if .Values.server.enabled }}
{{- $name := include "wakeless.serverName" . }}
{{- $metadata := merge (dict "name" $name) (include "wakeless.metadata" . | fromYaml) }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) }}
{{- $selector := include "wakeless.serverSelector" . | fromYaml }}
{{- $secrets := list (dig "archive" "urlSecret" "name" "" .Values.config) (dig "sso" "clientId" "name" "" .Values.config) (dig "sso" "clientSecret" "name" "" .Values.config) | compact | uniq }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
{{- if not .Values.singleNamespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ omit $metadata "namespace" | toJson }}
rules: {{- include "wakeless.serverRules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ omit $metadata "namespace" | toJson }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects: {{ toJson $subjects }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  {{- if .Values.singleNamespace }}
  {{- include "wakeless.serverRules" . | nindent 2 }}
  {{- end }}
  - { apiGroups: [""], resources: [secrets], verbs: [get, patch], resourceNames: [{{ $name }}] }
  {{- with $secrets }}
  - { apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: {{ toJson . }} }
  {{- end }}
  {{- if .Values.config.sso }}
  - { apiGroups: [""], resources: [serviceaccounts], verbs: [list] }
  - { apiGroups: [""], resources: [serviceaccounts/token], verbs: [create] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects: {{ toJson $subjects }}
---
# The replicas fill it with the keys that they share.
apiVersion: v1
kind: Secret
metadata: {{ toJson $metadata }}
---
apiVersion: v1
kind: Service
metadata: {{ toJson $metadata }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - { name: https, port: 2746, targetPort: https, appProtocol: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ toJson $metadata }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
---
{{- $args := list "server" "--config=/etc/wakeless/config.json" "--address=0.0.0.0" "--listen=:9090" (print "--keys-secret=" $name) }}
{{- $args = concat $args (ternary (list (print "--namespace=" .Release.Namespace)) (list "--all-namespaces" (print "--controller-namespace=" .Release.Namespace)) .Values.singleNamespace) }}
{{- with .Values.instanceId }}{{ $args = append $args (print "--instance-id=" .) }}{{ end }}
{{- if .Values.server.tlsSecret }}
  {{- $args = concat $args (list "--tls-cert=/etc/wakeless-tls/tls.crt" "--tls-key=/etc/wakeless-tls/tls.key") }}
{{- else }}
  {{- $home := print "." .Release.Namespace }}
  {{- range list "" $home (print $home ".svc") (print $home ".svc.cluster.local") }}{{ $args = append $args (print "--tls-name=" $name .) }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{ toJson $metadata }}
spec: {{- include "wakeless.deployment" (dict "root" . "role" "server" "account" $name "selector" $selector "args" $args "values" .Values.server) | nindent 2 }}
{{- end }}
