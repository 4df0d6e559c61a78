name: handbook-theme
runtime: yaml
description: The stylesheet of a handbook

config:
  colour:
    type: string
    description: A CSS colour for headings and links.

resources:
  style:
    type: stackyard:index:File
    properties:
      path: handbook.css
      content: |
        body { font: 1.1rem/1.6 system-ui, sans-serif; margin: 3rem auto; max-width: 42rem; padding: 0 1rem; }
        h1, a { color: ${colour}; }
        nav a { margin-right: 1rem; }
        main { white-space: pre-line; }

outputs:
  stylesheet: ${style.path}
