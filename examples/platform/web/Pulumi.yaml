name: web
runtime: nodejs
description: A site's settings, as a file on this machine

config:
  name:
    type: string
    description: The site's name
  databaseUrl:
    type: string
