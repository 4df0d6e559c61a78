{{- /* What `stackyard install` prints, but for the Namespace. test/chart holds the two together. */ -}}
{{- $operator := .Values.operator -}}
{{- if $operator.enabled -}}
{{- $namespace := quote .Release.Namespace -}}
{{- $role := ternary "Role" "ClusterRole" $operator.singleNamespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stackyard-operator
  namespace: {{ $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: stackyard-operator
{{- if $operator.singleNamespace }}
  namespace: {{ $namespace }}
{{- end }}
rules:
  # patch is for the finalizer, and for asking a prerequisite to run.
  - apiGroups: [pulumi.com]
    resources: [stacks]
    verbs: [get, list, watch, patch]
  - apiGroups: [pulumi.com]
    resources: [programs]
    verbs: [get, list, watch]
  - apiGroups: [pulumi.com]
    resources: [stacks/status, programs/status]
    verbs: [update, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  # patch is for the runner's finalizer and its deadline.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Programs, their snapshots, and plans.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, delete]
  # Credentials, the order of each run, and outputs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  # A runner's own pull secrets, and whether its account outlives a deleted Stack.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  # Only events say why a Job has no pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets]
    verbs: [get, list, watch]
  # Taking over from Pulumi's operator.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [operator.pulumi.com]
    verbs: [list]
  - apiGroups: [auto.pulumi.com]
    resources: [updates]
    verbs: [list, patch]
{{- if not $operator.singleNamespace }}
  # Checking who asks for metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stackyard-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: stackyard-operator
{{- if $operator.singleNamespace }}
  namespace: {{ $namespace }}
{{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: stackyard-operator}
subjects:
  - {kind: ServiceAccount, name: stackyard-operator, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stackyard-leader-election
  namespace: {{ $namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [stackyard-operator]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stackyard-leader-election
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stackyard-leader-election}
subjects:
  - {kind: ServiceAccount, name: stackyard-operator, namespace: {{ $namespace }}}
---
apiVersion: v1
kind: Service
metadata:
  name: stackyard-operator-metrics
  namespace: {{ $namespace }}
  labels: {app.kubernetes.io/name: stackyard-operator}
spec:
  selector: {app.kubernetes.io/name: stackyard-operator}
  ports:
    - {name: metrics, port: 8383, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stackyard-operator
  namespace: {{ $namespace }}
  labels: {app.kubernetes.io/name: stackyard-operator}
spec:
  replicas: {{ $operator.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: stackyard-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stackyard-operator}
    spec:
      serviceAccountName: stackyard-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ quote .Values.image }}
{{- with .Values.imagePullPolicy }}
          imagePullPolicy: {{ . }}
{{- end }}
          command: [stackyard, operator]
          args:
            - {{ quote (print "--image=" .Values.image) }}
            - --leader-elect
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8383
{{- if $operator.singleNamespace }}
            - --namespace={{ .Release.Namespace }}
            # Reviewing a token would take a ClusterRole.
            - --metrics-secure=false
{{- end }}
{{- with .Values.imagePullPolicy }}
            - --image-pull-policy={{ . }}
{{- end }}
{{- range $operator.args }}
            - {{ quote . }}
{{- end }}
          ports:
            - {name: metrics, containerPort: 8383}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $operator.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- include "stackyard.placement" (list . $operator) | indent 6 }}
{{- end }}
