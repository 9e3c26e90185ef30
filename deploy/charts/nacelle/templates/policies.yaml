{{- /* A single replica gets no PodDisruptionBudget, because that could only block the draining of its node. */}}
{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "nacelle.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nacelle.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 2380}, {port: 2381}]
      from:
        - podSelector:
            matchLabels:
              {{- include "nacelle.selector" . | nindent 14 }}
    - ports: [{port: 6443}]
      {{- with .Values.networkPolicy.apiFrom }}
      from: {{ toJson . }}
    # The pods that rehearse an upgrade or verify a backup get their data through the API.
    - ports: [{port: 6443}]
      from: [{podSelector: {matchLabels: {nacelle.io/copy-of: {{ $.Release.Name | quote }} }}}]
      {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: 8080}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
