# docs/guides/go-to-production.md shows these at work.

# Required: none is published, so build and push one. Runners' pods pull it too.
image: ""
# Always, IfNotPresent or Never. Empty leaves it to Kubernetes.
imagePullPolicy: ""
imagePullSecrets: []

operator:
  enabled: true
  # The definitions of Stack and Program, and the policy that guards approval. They stay after an uninstall.
  crds: true
  # Serve only the release's namespace, with no cluster-wide permission.
  singleNamespace: false
  # One leads, and the others stand by.
  replicas: 1
  # More flags of `stackyard operator`, such as --allowed-git-hosts=github.com.
  args: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

portal:
  enabled: false
  # Where people reach the portal: a scheme and a host, with no path.
  url: ""
  # The catalog file's content, or a ConfigMap that has it as catalog.yaml. With neither, the starters are served.
  catalog: {}
  catalogConfigMap: ""
  # A Secret whose keys all become variables: STACKYARD_ADMIN_TOKEN, STACKYARD_OIDC_CLIENT_SECRET,
  # STACKYARD_DATABASE_URL, STACKYARD_KEY, STACKYARD_BACKEND_URL, and those that the catalog names with fromEnv.
  secretName: ""
  # sqlite keeps all on a volume. postgres takes STACKYARD_DATABASE_URL and STACKYARD_KEY from the Secret.
  database: sqlite
  # More than one takes postgres.
  replicas: 1
  # The volume of sqlite. It stays after an uninstall.
  volume:
    existingClaim: ""
    storageClassName: ""
    size: 10Gi
  # The state backend of targets that name none. One with a password goes in the Secret, as STACKYARD_BACKEND_URL.
  backend: ""
  # How many runs may be in progress, over all replicas.
  workers: 8
  runner:
    # job, or process for child processes in the portal's own pod.
    kind: job
    # Where Jobs run. It must exist. Empty means the release's namespace.
    namespace: ""
    # The image in which Jobs run programs, unless their target names one. Empty means ours for YAML, and else Pulumi's.
    image: ""
    # Where Jobs reach the portal. Empty means its Service.
    url: ""
  oidc:
    issuer: ""
    clientId: ""
  ingress:
    # The host is that of the url.
    enabled: false
    className: ""
    tlsSecretName: ""
    annotations: {}
  service:
    type: ClusterIP
    annotations: {}
  serviceAccountAnnotations: {}
  # More flags of `stackyard serve`.
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
