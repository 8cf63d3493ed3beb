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
# The controller's configuration file.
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

# A PodMonitor, and the rules of alerts.yaml as a PrometheusRule.
prometheusOperator:
  enabled: false
  labels: {}
