apiVersion: v1
kind: Namespace
metadata:
  name: stackyard-e2e
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fixture, namespace: stackyard-e2e}
---
apiVersion: v1
kind: Pod
metadata: {name: fixture, namespace: stackyard-e2e}
spec:
  serviceAccountName: fixture
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 0}
  containers:
    - name: fixture
      image: localhost/stackyard-e2e:runner
      command: [fixture]
      readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
      volumeMounts: [{name: volumes, mountPath: /volumes}]
  volumes:
    - name: volumes
      hostPath: {path: /var/lib/stackyard-e2e, type: DirectoryOrCreate}
