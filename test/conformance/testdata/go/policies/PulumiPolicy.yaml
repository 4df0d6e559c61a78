version: PLUGIN_VERSION
runtime: go
