name: static-site
runtime: yaml
description: A one-page web site, written as files on the portal's machine. It needs no account and no download.

template:
  displayName: Static site

config:
  title:
    type: string
    default: Hello from Stackyard
    description: The heading of the page.
  message:
    type: string
    default: This page was made by filling in a form. Change it there, and see the preview before anything happens.
    description: The text under the heading.
  theme:
    type: string
    default: light
    description: The colours of the page.
  columns:
    type: integer
    default: 1
    description: How many columns the text runs in.
  showFooter:
    type: boolean
    default: true
    description: Whether the page says where it came from.
  editorPassword:
    type: string
    secret: true
    default: ""
    description: Goes into the secret output editorLogin, and into none of the files.

variables:
  # Escaping & and < keeps text from being read as markup, between tags.
  titleHtml:
    fn::join: ["&lt;", {fn::split: ["<", {fn::join: ["&amp;", {fn::split: ["&", "${title}"]}]}]}]
  messageHtml:
    fn::join: ["&lt;", {fn::split: ["<", {fn::join: ["&amp;", {fn::split: ["&", "${message}"]}]}]}]
  # Inside an attribute, it is the quote that matters.
  themeAttribute:
    fn::join: ["&quot;", {fn::split: ['"', "${theme}"]}]

resources:
  page:
    type: stackyard:index:File
    properties:
      path: index.html
      content: |
        <!doctype html>
        <html lang="en" data-theme="${themeAttribute}" data-footer="${showFooter}">
        <meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>${titleHtml}</title>
        <link rel="stylesheet" href="style.css">
        <h1>${titleHtml}</h1>
        <main>${messageHtml}</main>
        <footer>Made with Stackyard</footer>
        </html>
  style:
    type: stackyard:index:File
    properties:
      path: style.css
      content: |
        html { background: #fff; color: #1c2430; font: 1.1rem/1.6 system-ui, sans-serif; }
        html[data-theme="dark"] { background: #14181f; color: #e6eaf0; }
        html[data-theme="sepia"] { background: #f5ecd9; color: #4a3a28; }
        body { margin: 4rem auto; max-width: 48rem; padding: 0 1rem; }
        main { columns: ${columns}; white-space: pre-line; }
        footer { margin-top: 3rem; opacity: 0.7; }
        html[data-footer="false"] footer { display: none; }

outputs:
  title: ${title}
  page: ${page.absolutePath}
  editorLogin:
    fn::secret: editor:${editorPassword}
