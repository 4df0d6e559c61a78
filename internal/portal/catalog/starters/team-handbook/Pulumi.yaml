name: team-handbook
runtime: yaml
description: A small handbook made of sub-programs, one for its theme and one for each page. It needs no account and no download.

template:
  displayName: Team handbook

config:
  team:
    type: string
    default: Platform
    description: Shown at the top of every page.
  mission:
    type: string
    default: We make it easy for everyone else to ship.
    description: The text of the front page.
  onCall:
    type: string
    default: Ask in the team's channel first. If it cannot wait, page whoever is on call.
    description: The text of the second page.
  colour:
    type: string
    default: teal
    description: The colour of headings and links.

resources:
  theme:
    type: stackyard:index:Program
    properties:
      source: ./theme
      config:
        colour: ${colour}
  welcome:
    type: stackyard:index:Program
    properties:
      source: ./page
      config:
        file: index.html
        heading: "${team}: welcome"
        text: ${mission}
        stylesheet: ${theme.outputs.stylesheet}
  help:
    type: stackyard:index:Program
    properties:
      source: ./page
      config:
        file: on-call.html
        heading: "${team}: who to call"
        text: ${onCall}
        stylesheet: ${theme.outputs.stylesheet}

outputs:
  frontPage: ${welcome.outputs.path}
  onCallPage: ${help.outputs.path}
