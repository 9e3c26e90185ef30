apiVersion: v2
name: demo
version: 1.0.0
kubeVersion: ">=1.37.0"
