name: demo-database
runtime: yaml
description: A stand-in for a database, to try links with. It is a file, and needs no account and no download.

template:
  displayName: Demo database

config:
  database:
    type: string
    default: orders
    description: The name that its clients connect to.
  password:
    type: string
    secret: true
    description: Make one up. It reaches linked services in the secret output url.
  tier:
    type: string
    default: small
    description: A large one has backups.
  backupHour:
    type: integer
    default: 3
    description: The hour of the daily backup.

resources:
  settings:
    type: stackyard:index:File
    properties:
      path: database.txt
      content: |
        name: ${database}
        tier: ${tier}
        backup hour: ${backupHour}

outputs:
  url: demo://app:${password}@localhost/${database}
