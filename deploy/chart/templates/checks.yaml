{{- $portal := .Values.portal -}}
{{- if not (or .Values.operator.enabled $portal.enabled) -}}
  {{- fail "there is nothing to install: set operator.enabled or portal.enabled" -}}
{{- end -}}
{{- if $portal.enabled -}}
  {{- $postgres := eq $portal.database "postgres" -}}
  {{- if not $portal.url -}}
    {{- fail "set portal.url to where people will reach the portal, such as https://portal.example.com" -}}
  {{- else if and (gt (int $portal.replicas) 1) (not $postgres) -}}
    {{- fail "SQLite serves one replica: set portal.database to postgres, or portal.replicas to 1" -}}
  {{- else if and $postgres (not $portal.secretName) -}}
    {{- fail "set portal.secretName to a Secret that has STACKYARD_DATABASE_URL and STACKYARD_KEY" -}}
  {{- else if and $postgres (eq $portal.runner.kind "process") -}}
    {{- fail "a child process would end with its pod, where no other replica could follow it: set portal.runner.kind to job" -}}
  {{- else if and (eq $portal.runner.kind "job") (not $portal.backend) -}}
    {{- fail "a Job keeps no state: set portal.backend to a URL such as s3://my-state" -}}
  {{- else if and $portal.catalog $portal.catalogConfigMap -}}
    {{- fail "set portal.catalog or portal.catalogConfigMap, not both" -}}
  {{- else if ne (empty $portal.oidc.issuer) (empty $portal.oidc.clientId) -}}
    {{- fail "sign-on takes both portal.oidc.issuer and portal.oidc.clientId" -}}
  {{- end -}}
{{- end -}}
