# `make docs` gathers the pages in build/pages, laid out as in the repository, so that the same links
# work in both. The API reference is read from the linked source tree that mypy checks.
site_name: quintaquark
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
strict: true

nav:
  - README.md
  - docs/getting-started.md
  - Games: [docs/quinta.md, docs/quark.md, docs/environments.md]
  - Training: [docs/training.md, docs/your-agent.md, docs/comparing.md]
  - Strength: [docs/measuring.md, docs/opponents.md, docs/results.md]
  - Review: [docs/review.md, docs/window.md]
  - docs/integrations.md
  - Reference:
      - docs/commands.md
      - docs/settings.md
      - docs/formats.md
      - docs/clusters.md
      - docs/glossary.md
      - docs/architecture.md
      - CHANGELOG.md
  - API:
      - quintaquark.envs: reference/quintaquark.envs.md
      - quintaquark.games: reference/quintaquark.games.md
      - quintaquark.games.records: reference/quintaquark.games.records.md
      - quintaquark.games.analysis: reference/quintaquark.games.analysis.md
      - quintaquark.games.html: reference/quintaquark.games.html.md
      - quintaquark.baselines: reference/quintaquark.baselines.md
      - quintaquark.baselines.judge: reference/quintaquark.baselines.judge.md
      - quintaquark.baselines.plain: reference/quintaquark.baselines.plain.md
      - quintaquark.arena: reference/quintaquark.arena.md
      - quintaquark.train: reference/quintaquark.train.md
      - quintaquark.viewer: reference/quintaquark.viewer.md

theme:
  name: readthedocs
  navigation_depth: 2

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - fenced_code

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/typed]
          options:
            docstring_section_style: list
            filters: ["!^_", "!^model_"]
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
