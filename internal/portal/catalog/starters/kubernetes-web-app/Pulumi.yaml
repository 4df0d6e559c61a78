name: kubernetes-web-app
runtime: yaml
description: A container that serves HTTP, run as a Kubernetes Deployment behind a Service.

template:
  displayName: Kubernetes web application

config:
  appName:
    type: string
    description: The name of the Deployment and the Service.
  namespace:
    type: string
    default: default
    description: A namespace that exists already.
  image:
    type: string
    default: nginxinc/nginx-unprivileged:stable-alpine
    description: It runs as an ordinary user, not as root.
  port:
    type: integer
    default: 8080
    description: The port on which the container listens.
  replicas:
    type: integer
    default: 2
    description: How many copies run.
  memory:
    type: string
    default: 128Mi
    description: A replica that uses more is restarted.
  message:
    type: string
    default: Hello from Stackyard
    description: The application gets it as the environment variable MESSAGE.
  apiKey:
    type: string
    secret: true
    default: ""
    description: The application gets it as the environment variable API_KEY.
  # Server-side apply would take over objects that exist, and a destroy would then delete them.
  kubernetes:enableServerSideApply:
    value: false

variables:
  labels:
    app.kubernetes.io/name: ${appName}

resources:
  # Kubernetes expands $(NAME) in a pod's own variables, and not in those that come from here.
  # A change replaces the Secret under a new name, which restarts the pods.
  settings:
    type: kubernetes:core/v1:Secret
    properties:
      metadata:
        namespace: ${namespace}
        labels: ${labels}
      immutable: true
      stringData:
        MESSAGE: ${message}
        API_KEY: ${apiKey}
  deployment:
    type: kubernetes:apps/v1:Deployment
    properties:
      metadata:
        name: ${appName}
        namespace: ${namespace}
        labels: ${labels}
      spec:
        replicas: ${replicas}
        selector:
          matchLabels: ${labels}
        template:
          metadata:
            labels: ${labels}
          spec:
            automountServiceAccountToken: false
            securityContext:
              runAsNonRoot: true
              runAsUser: 65532
              seccompProfile: {type: RuntimeDefault}
            containers:
              - name: web
                image: ${image}
                envFrom:
                  - secretRef:
                      name: ${settings.metadata.name}
                ports:
                  - name: http
                    containerPort: ${port}
                readinessProbe:
                  tcpSocket: {port: http}
                  periodSeconds: 2
                resources:
                  requests:
                    cpu: 50m
                  limits:
                    memory: ${memory}
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
    options:
      customTimeouts: {create: 5m, update: 5m}
  service:
    type: kubernetes:core/v1:Service
    properties:
      metadata:
        name: ${deployment.metadata.name}
        namespace: ${namespace}
        labels: ${labels}
      spec:
        selector: ${labels}
        ports:
          - {name: http, port: 80, targetPort: http}

outputs:
  url: http://${service.metadata.name}.${namespace}.svc
  clusterIP: ${service.spec.clusterIP}
