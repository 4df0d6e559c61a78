name: hostile
runtime: yaml
description: <script class=injected>alert(1)</script>
template:
  displayName: <b class=injected>Title</b>
config:
  text:
    type: string
    default: '"><i class=injected>'
    description: <img class=injected src=x onerror=alert(1)>
resources:
  "<u class=injected>":
    type: stackyard:index:File
    properties:
      path: text.txt
      content: ${text}
outputs:
  "<s class=injected>": ${text}
  link: javascript:alert(1)
  address: https://site.test/"><i/class=injected>
