{{- /* nacelle.bytes converts a quantity, in any form that the API returns, to whole bytes. An empty one counts as 0. */}}
{{- define "nacelle.bytes" -}}
{{- $units := dict "" 1 "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18
  "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "Pi" 1125899906842624 "Ei" 1152921504606846976 }}
{{- mulf (regexFind "[0-9.]+" . | float64) (get $units (regexFind "[A-Za-z]+" .)) | int64 }}
{{- end }}

{{- /* nacelle.initialSize is the size in the StatefulSet's claim template, which is immutable. It is that of the existing
  StatefulSet, or else of a smaller volume that an earlier release left. Where lookup finds nothing, as in helm template,
  it is storage.initialSize, or else storage.size. */}}
{{- define "nacelle.initialSize" -}}
{{- $size := .Values.storage.initialSize | default .Values.storage.size }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name }}
  {{- range .spec.volumeClaimTemplates }}{{ $size = toString .spec.resources.requests.storage }}{{ end }}
  {{- /* The API turns 1.5Gi into 1536Mi. Keep the text in the pods' configuration, because a change replaces them. */}}
  {{- $config := (lookup "v1" "ConfigMap" $.Release.Namespace $.Release.Name).data | default dict }}
  {{- $configured := (get $config "nacelle.yaml" | fromYaml).storageVolumeSize | default "" | toString }}
  {{- range list $.Values.storage.size $configured }}
    {{- if eq (include "nacelle.bytes" .) (include "nacelle.bytes" $size) }}{{ $size = . }}{{ end }}
  {{- end }}
{{- else }}
  {{- with ((include "nacelle.firstClaim" . | fromJson).status).capacity }}
    {{- $capacity := toString .storage }}
    {{- if lt (include "nacelle.bytes" $capacity | int64) (include "nacelle.bytes" $size | int64) }}{{ $size = $capacity }}{{ end }}
  {{- end }}
{{- end }}
{{- $size }}
{{- end }}

{{- define "nacelle.firstClaim" -}}
{{ lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-0" .Release.Name) | toJson }}
{{- end }}

{{- /* nacelle.grownSize is storage.size if the volumes are to be larger than the claim template, and otherwise empty. */}}
{{- define "nacelle.grownSize" -}}
{{- $initial := include "nacelle.bytes" (include "nacelle.initialSize" .) | int64 }}
{{- if gt (include "nacelle.bytes" .Values.storage.size | int64) $initial }}{{ .Values.storage.size }}{{ end }}
{{- end }}

{{- /* nacelle.checkSize refuses a storage.size below the claim template's, or below the size to which the volumes have
  grown, which the sidecar records on their claims. */}}
{{- define "nacelle.checkSize" -}}
{{- $size := .Values.storage.size }}
{{- $annotations := ((include "nacelle.firstClaim" . | fromJson).metadata).annotations | default dict }}
{{- range list (get $annotations "nacelle.io/storage-size-in-use") (include "nacelle.initialSize" .) }}
  {{- if lt (include "nacelle.bytes" $size | int64) (include "nacelle.bytes" . | int64) }}
    {{- fail (printf "storage.size is %s, but the volumes have %s and can't shrink; set it to at least %s" $size . .) }}
  {{- end }}
{{- end }}
{{- end }}
