{{- define "stackyard.portal" -}}
{{ printf "%s-portal" (.Release.Name | trunc 37 | trimSuffix "-") }}
{{- end }}

{{- define "stackyard.portalLabels" -}}
{app.kubernetes.io/name: stackyard-portal, app.kubernetes.io/instance: {{ quote .Release.Name }}}
{{- end }}

{{/* The fields of a pod's spec that say where it runs and how it pulls. Takes the root and a component's values. */}}
{{- define "stackyard.placement" -}}
{{- $fields := pick (index . 1) "nodeSelector" "tolerations" "affinity" -}}
{{- $_ := set $fields "imagePullSecrets" (index . 0).Values.imagePullSecrets -}}
{{- range $name, $value := $fields }}{{ if $value }}
{{ $name }}: {{ toJson $value }}
{{- end }}{{ end }}
{{- end }}
