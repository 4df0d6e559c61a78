# `.//database` keeps this whole folder around the template, so that app can reach the others.
templates:
  - name: database
    source: .//database
    title: PostgreSQL database
    parameters:
      name: &name
        label: Database name
        immutable: true
        pattern: "[a-z][a-z0-9]{2,29}"
        patternMessage: Use 3 to 30 small letters and digits, and start with a letter.
      connectionLimit: {min: 1, max: 200}
      passwordVersion: {min: 1}
  - name: queue
    source: .//queue/aws
    title: Queue and bucket
    parameters:
      name: {<<: *name, label: Queue name}
  - name: service
    source: .//service
    title: Service
    parameters:
      name: {<<: *name, label: Service name}
      databaseUrl: {label: Database, link: {template: database, output: url}}
      queueUrl: {label: Queue, link: {template: queue, output: url}}
      bucket: {link: {template: queue, output: bucket}}
  - name: app
    source: .//app
    title: Application
    parameters:
      name: {<<: *name, label: Application name}
      # It names a sub-program's folder, so it must not be free text.
      queue: {choices: [none, aws]}
      passwordVersion: {min: 1}

targets:
  - name: dev
    env:
      PGHOST: 127.0.0.1
      PGPORT: "5432"
      PGUSER: postgres
      PGPASSWORD: {fromEnv: PGPASSWORD}
      PGSSLMODE: disable
      AWS_REGION: us-east-1
    parameters:
      endpoint: 127.0.0.1:5432
      folder: /var/tmp/stackyard-services
