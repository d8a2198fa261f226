- id: pgnn-dsl-check
  name: pgnn-dsl check
  description: Check the names, axes and units of .pgc files.
  entry: pgnn-dsl check
  language: python
  files: \.pgc$
  require_serial: true
