# Wakeless's image, as the cluster pulls it. Required.
image: ""
imagePullSecrets: []

# Serve only the release's namespace, and create nothing outside it but the definitions.
singleNamespace: false
# Serve only the workflows that carry this instance ID.
instanceId: ""
# Serve the workflows that have no instance ID, although an Argo controller is there.
takeOver: false
# Also serve Korifi's TaskWorkloads. Run `wakeless install --korifi` for their service account.
korifi: false

# Delete runs, with their pods and claims, this long after they end: 7d, say.
retain: ""
# The configuration file of the controller and the server.
config: {}

replicas: 2
# How long a silent leader is waited for, from 2 to 600. The default is 15.
leaseDurationSeconds: null
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 2Gi }
nodeSelector: { kubernetes.io/os: linux }
tolerations: []
priorityClassName: ""

# Argo's REST API and the dashboard. Its pods are placed as the controller's are.
server:
  enabled: false
  # A Secret of the type kubernetes.io/tls. Without one, the server makes a self-signed certificate.
  tlsSecret: ""
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

# A PodMonitor, and the rules of alerts.yaml as a PrometheusRule.
prometheusOperator:
  enabled: false
  labels: {}
