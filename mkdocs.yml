site_name: informers
site_dir: build/site
strict: true
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format
  - toc:
      permalink: true
      # GitHub's anchors, so that one link works in the site and in the plain files.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Contents: README.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/outside-service.md
      - guides/password.md
      - guides/wait-for-a-child.md
      - guides/depend-on-an-object.md
      - guides/copy-across-namespaces.md
      - guides/fastapi.md
      - guides/validate.md
      - guides/add-a-version.md
      - guides/take-over.md
      - guides/ship.md
      - guides/stuck.md
  - Explanations:
      - concepts.md
      - promises.md
      - scaling.md
      - performance.md
      - architecture.md
  - Reference:
      - Objects: [objects.md, values.md, crds.md, versions.md]
      - Controllers:
          [controllers.md, children.md, status.md, finalizers.md, operators.md, settings.md, webhooks.md]
      - The parts below: [informers.md, connecting.md, workqueue.md]
      - Finding bugs: [testing.md, check.md, debugging.md]
      - Running: [manifests.md, production.md, metrics.md, limits.md]
      - Bundled tools: [deployments.md, wait.md, gateway.md, gateway-design.md]
      - api.md
      - migrating.md
