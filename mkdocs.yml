site_name: holder
site_dir: build/site
strict: true
use_directory_urls: false  # so that the pages also open as files
hooks: [scripts/site_hooks.py]
exclude_docs: |
  /results/*/*
  !/results/*/*.md
  !/results/*/*.png
not_in_nav: /results/
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

theme:
  name: material
  font: false  # the site loads nothing from other hosts
  features: [navigation.sections, toc.integrate]
extra_css: [style.css]
markdown_extensions: [pymdownx.superfences, {toc: {permalink: true, toc_depth: 3}}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list

nav:
  - Overview: index.md
  - Guides:
      - Tutorial: guides/tutorial.md
      - guides/your-data.md
      - guides/your-model.md
      - guides/node-tasks.md
      - guides/studies.md
      - guides/reproducing.md
      - guides/clusters.md
  - Reference:
      - reference/commands.md
      - reference/configuration.md
      - reference/keys.md
      - reference/api.md
      - reference/layers.md
      - reference/models.md
      - reference/datasets.md
      - reference/file-formats.md
      - reference/geometry.md
      - reference/stability.md
      - reference/expressive-power.md
      - reference/alignment.md
      - reference/gpu.md
      - reference/wandb.md
      - reference/where-sorting-pays.md
      - Paper and code: reference/paper-and-code.md
  - Contributing:
      - contributing/architecture.md
      - contributing/contributing.md
      - contributing/benchmarks.md
