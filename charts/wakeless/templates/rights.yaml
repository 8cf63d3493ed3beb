{{- define "wakeless.servingRules" -}}
- { apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list, watch, create, update, patch, delete] }
- { apiGroups: [wakeless.dev], resources: [runrecords, runrecordpages], verbs: [get, list, watch, create, update, patch, delete] }
- { apiGroups: [argoproj.io], resources: [cronworkflows], verbs: [get, list, watch, patch] }
- { apiGroups: [argoproj.io], resources: [workflows/finalizers, cronworkflows/finalizers], verbs: [update] }
- { apiGroups: [argoproj.io], resources: [workflowtemplates], verbs: [get] }
- { apiGroups: [""], resources: [pods, persistentvolumeclaims], verbs: [get, list, watch, create, patch, delete] }
- { apiGroups: [""], resources: [pods/log], verbs: [get] }
- { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch] }
- { apiGroups: [""], resources: [limitranges], verbs: [list] }
- { apiGroups: [""], resources: [events], verbs: [list, create] }
- { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete] }
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list], resourceNames: [workflow-controller] }
{{- if dig "images" "usePullSecrets" false .Values.config }}
- { apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get] }
{{- end }}
{{- if .Values.korifi }}
- { apiGroups: [korifi.cloudfoundry.org], resources: [taskworkloads], verbs: [get, list, watch, patch] }
- { apiGroups: [korifi.cloudfoundry.org], resources: [taskworkloads/status], verbs: [patch] }
- { apiGroups: [korifi.cloudfoundry.org], resources: [taskworkloads/finalizers], verbs: [update] }
- { apiGroups: [batch], resources: [jobs], verbs: [get] }
{{- end }}
{{- end -}}
{{- $name := include "wakeless.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "wakeless.metadata" . | nindent 2 }}
{{- if not .Values.singleNamespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "wakeless.clusterMetadata" . | nindent 2 }}
rules:
  {{- include "wakeless.servingRules" . | nindent 2 }}
  - { apiGroups: [argoproj.io], resources: [clusterworkflowtemplates], verbs: [get] }
  - { apiGroups: [""], resources: [namespaces], verbs: [get, list, watch] }
  - { apiGroups: [wakeless.dev], resources: [debts], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "wakeless.clusterMetadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }} }
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "wakeless.metadata" . | nindent 2 }}
rules:
  {{- if .Values.singleNamespace }}
  {{- include "wakeless.servingRules" . | nindent 2 }}
  {{- end }}
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, update], resourceNames: [{{ $name }}] }
  - { apiGroups: [""], resources: [configmaps], verbs: [create, update] }
  {{- with dig "archive" "urlSecret" "name" "" .Values.config }}
  - { apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: [{{ quote . }}] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "wakeless.metadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }} }
---
# For people, and bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "Role" "ClusterRole" .Values.singleNamespace }}
metadata:
  {{- if .Values.singleNamespace }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  name: {{ $name }}:reader
  labels: {{- include "wakeless.labels" . | nindent 4 }}
rules:
  - { apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list, watch] }
  - { apiGroups: [wakeless.dev], resources: [runrecords, runrecordpages], verbs: [get, list, watch] }
