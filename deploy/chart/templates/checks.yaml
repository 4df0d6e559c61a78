{{- $portal := .Values.portal -}}
{{- if not (or .Values.operator.enabled $portal.enabled) -}}
  {{- fail "there is nothing to install: set operator.enabled or portal.enabled" -}}
{{- end -}}
{{- if not .Values.image -}}
  {{- fail "set image: none is published, so build one with `make image IMAGE=NAME` and push it where the cluster can pull it" -}}
{{- end -}}
{{- if $portal.enabled -}}
  {{- $postgres := eq $portal.database "postgres" -}}
  {{- $jobs := eq $portal.runner.kind "job" -}}
  {{- /* Values are shown to all who may read the release or its pods. A password may hold a slash, unlike a port. */ -}}
  {{- $password := "(?i)://[^/@\"]*:([^/@\"]*|[0-9]*[a-z+=][^@\" ]*)@|(^|[?&; ])(ssl)?password=" -}}
  {{- if regexMatch $password $portal.backend -}}
    {{- fail "portal.backend holds a password: leave it empty, and put the URL in the Secret as STACKYARD_BACKEND_URL" -}}
  {{- end -}}
  {{- if regexMatch $password (toRawJson $portal.catalog) -}}
    {{- fail "portal.catalog holds a URL with a password: put it in the Secret, and name its key with fromEnv" -}}
  {{- end -}}
  {{- range $portal.args }}{{ if or (hasPrefix "--database" .) (regexMatch $password .) -}}
    {{- fail "portal.args names a database or a password: put it in the Secret, as STACKYARD_DATABASE_URL or STACKYARD_BACKEND_URL" -}}
  {{- end }}{{ end -}}
  {{- /* The kubelet fills in a password that is written as $(NAME). */ -}}
  {{- $reference := "(?i):[$][(][\\w.-]+[)]@|password=[$][(][\\w.-]+[)]([&; ]|$)" -}}
  {{- range $portal.env }}{{ if and .value (or (regexMatch "^STACKYARD_(KEY|ADMIN_TOKEN|OIDC_CLIENT_SECRET|DATABASE_URL)$" .name) (regexMatch $password (regexReplaceAll $reference (toString .value) "/&"))) -}}
    {{- fail (printf "portal.env has %s in clear: put it in the Secret that portal.secretName names" .name) -}}
  {{- end }}{{ end -}}
  {{- if not $portal.url -}}
    {{- fail "set portal.url to where people will reach the portal, such as https://portal.example.com" -}}
  {{- else if and (gt (int $portal.replicas) 1) (not $postgres) -}}
    {{- fail "SQLite serves one replica: set portal.database to postgres, or portal.replicas to 1" -}}
  {{- else if and $postgres (not $portal.secretName) -}}
    {{- fail "set portal.secretName to a Secret that has STACKYARD_DATABASE_URL and STACKYARD_KEY" -}}
  {{- else if and $postgres (not $jobs) -}}
    {{- fail "a child process would end with its pod, where no other replica could follow it: set portal.runner.kind to job" -}}
  {{- else if and $jobs (not $portal.backend) (not $portal.secretName) -}}
    {{- fail "a Job keeps no state: set portal.backend to a URL such as s3://my-state, or portal.runner.kind to process" -}}
  {{- else if and $jobs .Values.operator.enabled (not .Values.operator.singleNamespace) (has $portal.runner.namespace (list "" .Release.Namespace)) -}}
    {{- fail "a Job here could take the operator's service account, which reads every Secret of the cluster: set portal.runner.namespace to another namespace, or operator.enabled to false" -}}
  {{- else if and $portal.catalog $portal.catalogConfigMap -}}
    {{- fail "set portal.catalog or portal.catalogConfigMap, not both" -}}
  {{- else if ne (empty $portal.oidc.issuer) (empty $portal.oidc.clientId) -}}
    {{- fail "sign-on takes both portal.oidc.issuer and portal.oidc.clientId" -}}
  {{- end -}}
{{- end -}}
