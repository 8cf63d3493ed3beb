apiVersion: v2
name: wakeless
description: A workflow engine that leaves nothing behind
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
