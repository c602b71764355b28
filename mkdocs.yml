site_name: amctk
site_description: Learn regression procedures with the best worst case.
theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [tables.css]
nav:
  - Getting started: index.md
  - The method: method.md
  - Tutorial: tutorial.md
  - How to:
      - Train: train.md
      - Minimax and Γ-minimax: minimax.md
      - Predict: predict.md
      - Estimate effects: effects.md
      - Audit: audit.md
      - Write a family: families.md
      - State a problem: problems.md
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
