- id: metricspec-check
  name: Check evaluation specs
  description: Validates metricspec YAML files. Set `files` to where yours are.
  entry: metricspec check
  language: python
  files: (^|/)specs/[^/]+\.ya?ml$
  require_serial: true
