{{- /* Unlike those in a crds folder, these are upgraded. They are kept, since deleting a CRD deletes its Stacks, whose approval the policy guards. */ -}}
{{- if and .Values.operator.enabled .Values.operator.crds }}
{{- range $_, $file := .Files.Glob "files/*.yaml" }}
{{- $crd := toString $file | fromYaml }}
{{- $_ := merge $crd.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
