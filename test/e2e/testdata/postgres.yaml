apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
apiVersion: v1
kind: Pod
metadata: {name: postgres, labels: {app: postgres}}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: postgres
      image: localhost/stackyard-e2e:runner
      command: [sh, -ec]
      args:
        - |
          cd /tmp
          echo database-passw0rd >password
          initdb -D data --no-sync --locale=C --encoding=UTF8 --auth=scram-sha-256 --username=portal --pwfile=password
          echo 'host all all all scram-sha-256' >>data/pg_hba.conf
          exec postgres -D data -F -h '*' -k ''
      readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
