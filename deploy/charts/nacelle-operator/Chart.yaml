apiVersion: v2
name: nacelle-operator
description: Control planes as one resource, and a Cluster API provider for them
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
