apiVersion: v2
name: fairlead
description: The hub of Fairlead, a control plane for a fleet of Kubernetes clusters
type: application
version: 0.1.0
kubeVersion: ">=1.32.0-0"
