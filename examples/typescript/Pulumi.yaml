name: hello-typescript
runtime: nodejs
description: A web page, as a file on this machine

config:
  title:
    type: string
    default: Hello from Stackyard
    description: The heading of the page
