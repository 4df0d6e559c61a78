{{- $portal := .Values.portal -}}
{{- if $portal.enabled -}}
{{- $name := include "stackyard.portal" . -}}
{{- $namespace := quote .Release.Namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  annotations: {{ toJson $portal.serviceAccountAnnotations }}
{{- if eq $portal.runner.kind "job" }}
{{- $runners := default .Release.Namespace $portal.runner.namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $runners }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, delete]
  # patch is for the runner's finalizer and its deadline.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # The order of each run.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, delete]
  # Only events say why a Job has no pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $runners }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $namespace }}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{ include "stackyard.portalLabels" . }}
  annotations: {{ toJson $portal.service.annotations }}
spec:
  type: {{ $portal.service.type }}
  selector: {{ include "stackyard.portalLabels" . }}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Metrics ask for no token, so they stay inside the cluster whatever the type of the other Service.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ $namespace }}
  labels: {{ include "stackyard.portalLabels" . }}
spec:
  clusterIP: None
  selector: {{ include "stackyard.portalLabels" . }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- if $portal.ingress.enabled }}
{{- $host := regexReplaceAll ":[0-9]+$" (urlParse $portal.url).host "" | quote }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  annotations: {{ toJson $portal.ingress.annotations }}
spec:
{{- with $portal.ingress.className }}
  ingressClassName: {{ quote . }}
{{- end }}
{{- with $portal.ingress.tlsSecretName }}
  tls: [{hosts: [{{ $host }}], secretName: {{ quote . }}}]
{{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: http}}}}
{{- end }}
{{- end }}
