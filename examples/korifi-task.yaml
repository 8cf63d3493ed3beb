# A Korifi task. `wakeless run` runs it here, and `wakeless submit` on a cluster whose controller has --korifi.
apiVersion: korifi.cloudfoundry.org/v1alpha1
kind: TaskWorkload
metadata:
  generateName: migrate-
spec:
  image: alpine:3.20
  command: [sh, -c, 'echo "migrated $DATABASE"']
  env:
    - name: DATABASE
      value: orders
  resources:
    requests: { cpu: 5m, memory: 64M }
    limits: { memory: 64M }
