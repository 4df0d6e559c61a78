name: handbook-page
runtime: yaml
description: One page of a handbook

config:
  file: {type: string, description: The name of the page's file.}
  heading: {type: string, description: Plain text.}
  text: {type: string, description: Plain text.}
  stylesheet: {type: string, description: The address of the stylesheet.}

variables:
  # Escaping & and < keeps text from being read as markup, between tags.
  headingHtml:
    fn::join: ["&lt;", {fn::split: ["<", {fn::join: ["&amp;", {fn::split: ["&", "${heading}"]}]}]}]
  textHtml:
    fn::join: ["&lt;", {fn::split: ["<", {fn::join: ["&amp;", {fn::split: ["&", "${text}"]}]}]}]

resources:
  page:
    type: stackyard:index:File
    properties:
      path: ${file}
      content: |
        <!doctype html>
        <html lang="en">
        <meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>${headingHtml}</title>
        <link rel="stylesheet" href="${stylesheet}">
        <nav><a href="index.html">Welcome</a> <a href="on-call.html">Who to call</a></nav>
        <h1>${headingHtml}</h1>
        <main>${textHtml}</main>
        </html>

outputs:
  path: ${page.absolutePath}
