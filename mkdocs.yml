site_name: pgnn-dsl
site_description: Write physical laws in a small text file and make any PyTorch model obey them.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Start:
      - Tutorial: tutorial.md
      - Coming from other tools: coming-from.md
      - Bundled laws: library.md
  - How to:
      - Train a model: training.md
      - Train on several processes: distributed.md
      - Enforce laws exactly: projection.md
      - Use long tables: tables.md
      - Audit data: audit.md
      - Print and export laws: show.md
      - Set up an editor: editors.md
  - Reference:
      - Language: language.md
      - Python: api.md
      - Commands: commands.md
      - Errors and warnings: errors.md
  - Background:
      - The lake study: lake.md
      - Speed: speed.md
      - Architecture: architecture.md
