apiVersion: lab.test/v1
kind: Greeting
metadata:
  name: demo
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo
spec:
  selector:
    matchLabels: {app: demo}
  template:
    metadata:
      labels: {app: demo}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: demo
          image: lab.test/busybox:1
          command: [sh, -c, "echo {{ .Values.word }} from {{ .Capabilities.KubeVersion }}; exec sleep 3600"]
