apiVersion: v2
name: nacelle
description: A Kubernetes control plane in one small pod
type: application
version: 0.1.0
kubeVersion: ">=1.28.0-0"
