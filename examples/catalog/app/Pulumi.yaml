name: app
runtime: yaml
description: A service with a database of its own, and a queue if it needs one

config:
  name:
    type: string
    description: The name of the service, the database and the queue
  queue:
    type: string
    default: none
    description: Where its queue and its bucket are, if it has them
  passwordVersion:
    type: integer
    default: 1
    description: Raise this to give the database a new password
  endpoint:
    type: string
    description: The database server's host and port, as the service reaches it
  folder:
    type: string
    description: The absolute path of the folder that holds the services

resources:
  database:
    type: stackyard:index:Program
    properties:
      source: ../database
      config:
        name: ${name}
        passwordVersion: ${passwordVersion}
        endpoint: ${endpoint}
  messages:
    type: stackyard:index:Program
    properties:
      source: ../queue/${queue}
      config:
        name: ${name}
  service:
    type: stackyard:index:Program
    properties:
      source: ../service
      config:
        name: ${name}
        folder: ${folder}
        databaseUrl: ${database.outputs.url}
        queueUrl: ${messages.outputs.url}
        bucket: ${messages.outputs.bucket}

outputs:
  command: ${service.outputs.command}
  databaseUrl: ${database.outputs.url}
  queueUrl: ${messages.outputs.url}
  bucket: ${messages.outputs.bucket}
