version: PLUGIN_VERSION
runtime: nodejs
