name: service
runtime: nodejs
description: A small service on this machine, which counts its visits in a database

packages:
  local:
    source: terraform-provider
    version: 1.1.2
    parameters: [hashicorp/local, 2.9.0]

config:
  name:
    type: string
    description: The service's name
  folder:
    type: string
    description: The absolute path of the folder that holds the services
  databaseUrl:
    type: string
    secret: true
    description: The url output of a database
  queueUrl:
    type: string
    default: ""
    description: The url output of a queue
  bucket:
    type: string
    default: ""
    description: The bucket output of a queue
