{{/* The instance ID names the objects, not the release, so that `wakeless uninstall` and the lease agree with them. */}}
{{- define "wakeless.name" -}}
{{- $id := .Values.instanceId -}}
{{- $slug := $id | lower | replace "_" "-" | replace "." "-" | trunc 40 -}}
wakeless{{ if $id }}-{{ $slug }}{{ end }}{{ if ne $slug $id }}-{{ sha256sum $id | trunc 8 }}{{ end }}
{{- end }}

{{- define "wakeless.selector" -}}
app.kubernetes.io/name: wakeless
app.kubernetes.io/instance: {{ include "wakeless.name" . }}
{{- end }}

{{- define "wakeless.serverName" -}}
{{ include "wakeless.name" . | trunc 56 }}-server
{{- end }}

{{- define "wakeless.serverSelector" -}}
app.kubernetes.io/name: wakeless-server
app.kubernetes.io/instance: {{ include "wakeless.name" . }}
{{- end }}

{{- define "wakeless.serverRules" -}}
- { apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list, watch] }
- { apiGroups: [argoproj.io], resources: [workfloweventbindings], verbs: [get, update] }
- { apiGroups: [""], resources: [events], verbs: [create] }
- { apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: [argo-workflows-webhook-clients] }
{{- end }}

{{- define "wakeless.labels" -}}
{{ include "wakeless.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
wakeless.dev/scope: {{ ternary "namespace" "cluster" .Values.singleNamespace }}
{{- end }}

{{- define "wakeless.clusterMetadata" -}}
name: {{ include "wakeless.name" . }}
labels: {{- include "wakeless.labels" . | nindent 2 }}
{{- end }}

{{- define "wakeless.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "wakeless.clusterMetadata" . }}
{{- end }}

{{- define "wakeless.image" -}}
{{ required "set `image` to the name under which the cluster can pull Wakeless's image" .Values.image }}
{{- end }}

{{- define "wakeless.config" -}}
{{- $config := merge (deepCopy .Values.config) (dict "image" (include "wakeless.image" .)) -}}
{{- if regexMatch "//[^/@]*:[^/]*@|[?&]password=" (dig "archive" "url" "" $config) -}}
  {{- fail "config.archive.url has a password, which would be stored in a ConfigMap. Use config.archive.urlSecret." -}}
{{- end -}}
{{- with .Values.retain -}}
  {{- if hasKey (dig "workflowDefaults" "spec" dict $config) "ttlStrategy" -}}
    {{- fail "set `retain`, or config.workflowDefaults.spec.ttlStrategy, not both" -}}
  {{- end -}}
  {{- $unit := get (dict "s" 1 "m" 60 "h" 3600 "d" 86400 "w" 604800) (regexFind "[a-z]" .) -}}
  {{- $ttl := dict "secondsAfterCompletion" (mul (regexFind "[0-9]+" . | atoi) $unit) -}}
  {{- $config = merge $config (dict "workflowDefaults" (dict "spec" (dict "ttlStrategy" $ttl))) -}}
{{- end -}}
{{ toPrettyJson $config }}
{{- end }}
