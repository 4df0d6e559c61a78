{{- $portal := .Values.portal -}}
{{- if $portal.enabled -}}
{{- $name := include "stackyard.portal" . -}}
{{- $sqlite := eq $portal.database "sqlite" -}}
{{- $jobs := eq $portal.runner.kind "job" -}}
{{- $catalog := $portal.catalogConfigMap -}}
{{- if $portal.catalog }}
{{- $catalog = printf "%s-catalog" $name }}
---
# The portal follows this file, so an edit restarts nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $catalog }}
  namespace: {{ quote .Release.Namespace }}
data:
  catalog.yaml: {{ toYaml $portal.catalog | toJson }}
{{- end }}
---
# A StatefulSet never has two pods on one SQLite file, and its pod keeps the name by which it knows its child processes.
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $sqlite }}
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "stackyard.portalLabels" . }}
spec:
  replicas: {{ $portal.replicas }}
{{- if $sqlite }}
  serviceName: {{ $name }}-metrics
  # Otherwise a pod that never became ready would block the upgrade that mends it.
  podManagementPolicy: Parallel
{{- end }}
  selector:
    matchLabels: {{ include "stackyard.portalLabels" . }}
  template:
    metadata:
      labels: {{ include "stackyard.portalLabels" . }}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: {{ ternary 60 660 $jobs }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: portal
          image: {{ quote .Values.image }}
{{- with .Values.imagePullPolicy }}
          imagePullPolicy: {{ . }}
{{- end }}
          command: [stackyard, serve]
          args:
            - --listen=:8080
            - --metrics-listen=:9090
            - --log-format=json
            - {{ quote (print "--url=" $portal.url) }}
            - --workers={{ $portal.workers }}
            - --runner={{ $portal.runner.kind }}
{{- if $jobs }}
            - {{ quote (print "--runner-image=" .Values.image) }}
{{- with .Values.imagePullPolicy }}
            - --image-pull-policy={{ . }}
{{- end }}
{{- with $portal.runner.image }}
            - {{ quote (print "--program-image=" .) }}
{{- end }}
            - {{ quote (print "--runner-namespace=" (default .Release.Namespace $portal.runner.namespace)) }}
            - {{ quote (print "--runner-url=" (default (printf "http://%s.%s.svc" $name .Release.Namespace) $portal.runner.url)) }}
{{- else }}
            # Child processes end with the pod, so it waits for them.
            - --drain=10m
{{- end }}
{{- if $catalog }}
            - --catalog=/etc/stackyard/catalog.yaml
{{- end }}
{{- with $portal.backend }}
            - {{ quote (print "--backend=" .) }}
{{- end }}
{{- with $portal.oidc.issuer }}
            - {{ quote (print "--oidc-issuer=" .) }}
            - {{ quote (print "--oidc-client-id=" $portal.oidc.clientId) }}
{{- end }}
{{- range $portal.args }}
            - {{ quote . }}
{{- end }}
{{- with $portal.secretName }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
{{- end }}
          env:
            - {name: STACKYARD_HOME, value: /var/lib/stackyard/home}
            # The image has no user database.
            - {name: HOME, value: /var/lib/stackyard}
            - {name: USER, value: stackyard}
            - {name: PULUMI_HOME, value: /var/lib/stackyard/pulumi}
{{- /* By name, so that a Secret without them stops the pod, which might otherwise start on an empty SQLite file. */}}
{{- $required := ternary list (list "STACKYARD_DATABASE_URL" "STACKYARD_KEY") $sqlite }}
{{- if and $jobs (not $portal.backend) }}{{ $required = append $required "STACKYARD_BACKEND_URL" }}{{ end }}
{{- range $required }}
            - {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ quote $portal.secretName }}, key: {{ . }}}}}
{{- end }}
{{- range $portal.env }}
            - {{ toJson . }}
{{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          # Migrations, and the first look at the catalog's sources, come before it listens.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
{{- if and (not $sqlite) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          # Requests still arrive until every node has learnt that the pod is leaving.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
{{- end }}
          resources: {{ toJson $portal.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/stackyard}
            - {name: tmp, mountPath: /tmp}
{{- if $catalog }}
            - {name: catalog, mountPath: /etc/stackyard, readOnly: true}
{{- end }}
{{- range $portal.volumeMounts }}
            - {{ toJson . }}
{{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
{{- if not $sqlite }}
        - {name: data, emptyDir: {}}
{{- else if $portal.volume.existingClaim }}
        - {name: data, persistentVolumeClaim: {claimName: {{ quote $portal.volume.existingClaim }}}}
{{- end }}
{{- if $catalog }}
        - {name: catalog, configMap: {name: {{ quote $catalog }}}}
{{- end }}
{{- range $portal.volumes }}
        - {{ toJson . }}
{{- end }}
{{- if not $sqlite }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ include "stackyard.portalLabels" . }}}
{{- end }}
{{- include "stackyard.placement" (list . $portal) | indent 6 }}
{{- if and $sqlite (not $portal.volume.existingClaim) }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
{{- with $portal.volume.storageClassName }}
        storageClassName: {{ quote . }}
{{- end }}
        resources: {requests: {storage: {{ quote $portal.volume.size }}}}
{{- end }}
{{- if gt (int $portal.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "stackyard.portalLabels" . }}
{{- end }}
{{- end }}
