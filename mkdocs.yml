# `make docs` gathers the pages in build/pages, laid out as in the repository, so that the same links
# work in both. The API reference is read from the linked source tree that mypy checks.
site_name: quintaquark
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
strict: true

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
