site_name: amctk
site_description: Learn statistical procedures with the best worst case.
theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [tables.css]
nav:
  - Getting started: index.md
  - Worked examples:
      - A raw table: table.md
      - Your own simulator: simulator.md
      - A least favourable prior: minimax.md
  - Use a model:
      - Predict: predict.md
      - Treatment effects: effects.md
      - Audit: audit.md
  - Learn a procedure:
      - The method: method.md
      - Train: train.md
      - Write a family: families.md
      - State a problem: problems.md
      - Package a plugin: tutorial.md
      - Write a prior, architecture or loss: plugins.md
      - Use GPUs: gpus.md
      - Track with MLflow: mlflow.md
  - Evidence:
      - Results: results.md
      - Speed: speed.md
      - Floors: floors.md
  - Reference:
      - Commands: commands.md
      - Options: options.md
      - API: api.md
      - Formats and limits: formats.md
  - Contributing: contributing.md
markdown_extensions:
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
            separate_signature: true
            filters: ["!^_"]
