apiVersion: v2
name: hooklag
description: Traces payment callbacks in the pods of each node
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
