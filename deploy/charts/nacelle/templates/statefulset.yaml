apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
  annotations:
    # The servers learn of the CronJob here and not from the pod template, so that a change replaces no pod.
    nacelle.io/verify-seconds: {{ include "nacelle.verifySeconds" . | quote }}
    nacelle.io/rotate: {{ include "nacelle.rotate" . | toJson }}
    {{- with include "nacelle.grownSize" . }}
    # The claim template is immutable, so the sidecars grow the claims to this size.
    nacelle.io/storage-size: {{ quote . }}
    {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}-peers
  # A replica is ready only once etcd has a quorum, so the pods must not wait for each other to start.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "nacelle.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ include "nacelle.overlay" (list .Values.podLabels (include "nacelle.selector" . | fromYaml)) }}
      {{- $own := dict "kubectl.kubernetes.io/default-container" "server" "nacelle.io/config" (include "nacelle.config" . | sha256sum) }}
      {{- /* A cloud provider's webhook reads the service account's annotations only when a pod is created, so a
        change to them must replace the pods. */}}
      {{- with (.Values.serviceAccount).annotations }}{{ $_ := set $own "nacelle.io/service-account" (toJson . | sha256sum) }}{{ end }}
      annotations: {{ include "nacelle.overlay" (list .Values.podAnnotations $own) }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      # Only the sidecar and the restore container get a token, from the volume hosting-token.
      automountServiceAccountToken: false
      # Otherwise a Service named nacelle would set NACELLE_* variables, which the program reads as settings.
      enableServiceLinks: false
      # A replica that is removed by scaling down needs this time to leave the etcd cluster.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- range $key := list "runAsUser" "runAsGroup" "fsGroup" }}
        {{- if not (kindIs "invalid" (index $.Values $key)) }}
        {{ $key }}: {{ index $.Values $key | int64 }}
        {{- end }}
        {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nacelle.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- if (.Values.restore).from }}
      initContainers:
        {{- include "nacelle.restoreContainer" . | nindent 8 }}
      {{- end }}
      containers:
        - name: server
          {{- include "nacelle.container" . | nindent 10 }}
          args: [server]
          env:
            {{- include "nacelle.env" . | nindent 12 }}
            {{- include "nacelle.settingsEnv" (list . .Values.extraEnv) | nindent 12 }}
            {{- include "nacelle.s3Env" . | nindent 12 }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: api, containerPort: 6443}
            - {name: metrics, containerPort: 8080}
            - {name: etcd-peers, containerPort: 2380}
            - {name: peers, containerPort: 2381}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 4
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 9
          resources: {{ include "nacelle.resources" (.Values.resources).server }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/nacelle}
            - {name: run, mountPath: /run/nacelle}
            - {name: config, mountPath: /etc/nacelle, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
        - name: sidecar
          {{- include "nacelle.container" . | nindent 10 }}
          args:
            - sidecar
            {{- if and (include "nacelle.host" .) (not (include "nacelle.endpoint" .)) }}
            - {{ print "--node-port-host=" (include "nacelle.host" .) | quote }}
            {{- end }}
            {{- if .Values.join.publish }}
            - {{ print "--publish-join=" .Values.join.ttl | quote }}
            {{- end }}
            {{- with include "nacelle.caDir" . }}
            - --ca-cert={{ . }}/tls.crt
            - --ca-key={{ . }}/tls.key
            {{- end }}
          env:
            {{- include "nacelle.env" . | nindent 12 }}
            {{- include "nacelle.settingsEnv" (list . list) | nindent 12 }}
            - {name: NACELLE_TENANT, value: {{ .Release.Name | quote }}}
          resources: {{ include "nacelle.resources" (.Values.resources).sidecar }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/nacelle, readOnly: true}
            - {name: run, mountPath: /run/nacelle}
            - {name: config, mountPath: /etc/nacelle, readOnly: true}
            - {name: hosting-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- with include "nacelle.caDir" . }}
            - {name: own-ca, mountPath: {{ . }}, readOnly: true}
            {{- end }}
            {{- range $i, $name := (.Values.manifests).configMaps }}
            - {name: nacelle-manifests-{{ $i }}, mountPath: {{ print "/etc/nacelle-manifests/" $name | quote }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $i, $name := (.Values.manifests).configMaps }}
        # The ConfigMap is optional, so that the control plane starts without it. The sidecar reports the empty folder.
        - name: nacelle-manifests-{{ $i }}
          configMap: {name: {{ quote $name }}, optional: true}
        {{- end }}
        {{- with (.Values.ca).secretName }}
        - name: own-ca
          secret: {secretName: {{ quote . }}}
        {{- end }}
        # The run directory is in memory, so that its private keys never reach a disk.
        - name: run
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        - name: config
          configMap: {name: {{ .Release.Name | quote }}}
        - name: hosting-token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3607}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
        {{- if and (.Values.restore).from (.Values.restore).keySecret }}
        # The Secret is optional, so that it can be deleted after the restore.
        - name: restore-keys
          secret: {secretName: {{ toJson .Values.restore.keySecret }}, optional: true}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ include "nacelle.initialSize" . | quote }}}
