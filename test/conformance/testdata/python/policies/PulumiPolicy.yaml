version: PLUGIN_VERSION
runtime:
  name: python
  options: {virtualenv: venv}
