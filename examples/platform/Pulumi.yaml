name: platform
runtime: yaml
description: Two sites on one database, from programs in three languages

resources:
  database:
    type: stackyard:index:Program
    properties:
      source: ./database
      config:
        name: main
  shop:
    type: stackyard:index:Program
    properties:
      source: ./web
      config:
        name: shop
        databaseUrl: ${database.outputs.url}
  blog:
    type: stackyard:index:Program
    properties:
      source: ./web
      config:
        name: blog
        databaseUrl: ${database.outputs.url}

outputs:
  shop: ${shop.outputs.settings}
  blog: ${blog.outputs.settings}
