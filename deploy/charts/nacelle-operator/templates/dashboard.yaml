{{- if (.Values.monitoring).dashboard }}
{{- $datasource := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $i, $panel := .Files.Get "files/panels.yaml" | fromYamlArray }}
  {{- $isStat := eq (.type | default "") "stat" }}
  {{- $query := replace "JOB" `job="nacelle-operator",namespace=~"$namespace"` .query }}
  {{- $panels = append $panels (dict
    "id" (add1 $i)
    "type" (.type | default "timeseries")
    "title" .title
    "gridPos" (dict "x" (mul (mod $i 3) 8) "y" (mul (div $i 3) 7) "w" 8 "h" 7)
    "datasource" $datasource
    "fieldConfig" (dict "defaults" (dict "unit" .unit "min" 0) "overrides" list)
    "options" (ternary (dict "textMode" "value_and_name" "colorMode" "none") dict $isStat)
    "targets" (list (dict "refId" "A" "legendFormat" .legend "expr" $query "instant" $isStat))
  ) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: nacelle-operator-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "grafana_dashboard" "1") (include "nacelle-operator.labels" . | fromYaml) | toJson }}
data:
  nacelle-fleet.json: |
    {{- toPrettyJson (dict
      "uid" "nacelle-fleet"
      "title" "Nacelle: fleet"
      "tags" (list "nacelle")
      "schemaVersion" 39
      "time" (dict "from" "now-24h" "to" "now")
      "templating" (dict "list" (list
        (dict "name" "datasource" "type" "datasource" "query" "prometheus")
        (dict "name" "namespace" "type" "query" "datasource" $datasource "refresh" 2 "multi" true "includeAll" true "allValue" ".*"
          "query" `label_values(nacelle_control_plane_info{job="nacelle-operator"}, namespace)`)
      ))
      "panels" $panels
    ) | nindent 4 }}
{{- end }}
