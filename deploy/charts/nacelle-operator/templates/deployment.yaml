apiVersion: apps/v1
kind: Deployment
metadata:
  name: nacelle-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "nacelle-operator.labels" . }}
  annotations:
    # A NacelleMove passes these values to the operator that it installs. It reads the others from the pod template below.
    nacelle.io/values: {{ pick .Values "extraRules" "kubeadmBootstrap" "podLabels" "podAnnotations" | toJson | toJson }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ include "nacelle-operator.labels" . }}
  template:
    metadata:
      labels: {{ merge (include "nacelle-operator.labels" . | fromYaml) (.Values.podLabels | default dict) | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: nacelle-operator
      # Otherwise a Service named nacelle would set NACELLE_* variables, which the program reads as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.runAsUser }}
        runAsUser: {{ int64 . }}
        {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 16Mi}}
        {{- with (.Values.clusterctl).configSecret }}
        - {name: clusterctl, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with (.Values.clusterctl).repositoryVolume }}
        - {{ merge (dict "name" "repository") . | toJson }}
        {{- end }}
      containers:
        - name: manager # clusterctl looks for this name
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [nacelle-operator]
          args:
            - --leader-elect
            - --health-listen=:8081
            - --metrics-listen=:8080
            - --probe-interval={{ .Values.probeInterval }}
            - --token-renewal={{ .Values.tokenRenewal }}
            - --verbosity={{ .Values.verbosity }}
            {{- range $version, $image := .Values.tenantImages }}
            - {{ printf "--tenant-image=%s=%s" $version $image | quote }}
            {{- end }}
            {{- range .Values.allowHost }}
            - {{ printf "--allow-host=%s=%s" .namespace .clusterRole | quote }}
            {{- end }}
            {{- range .Values.allowMove }}
            - {{ print "--allow-move=" . | quote }}
            {{- end }}
            {{- range .Values.allowRollout }}
            - {{ printf "--allow-rollout=%s=%s" .from .to | quote }}
            {{- end }}
            {{- if (.Values.clusterctl).configSecret }}
            - --clusterctl-config=/etc/clusterctl/clusterctl.yaml
            {{- end }}
          env:
            # clusterctl's library creates a directory under XDG_CONFIG_HOME, so that must be writable.
            - {name: XDG_CONFIG_HOME, value: /tmp}
            # The operator gives tenants the image of its own pod, because a tool may have overridden the chart's. Only
            # earlier versions of the operator use the image in this variable.
            - {name: NACELLE_IMAGE, value: {{ .Values.image | quote }}}
            - name: NACELLE_OWN_POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NACELLE_OWN_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if (.Values.clusterctl).configSecret }}
            - {name: clusterctl, mountPath: /etc/clusterctl, readOnly: true}
            {{- end }}
            {{- if (.Values.clusterctl).repositoryVolume }}
            - {name: repository, mountPath: /repository, readOnly: true}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson (.Values.resources | default dict) }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
