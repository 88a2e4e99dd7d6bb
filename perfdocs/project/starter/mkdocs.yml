site_name: Performance

theme:
  name: material
  font: false # Material would load its fonts from another host.
  features: [navigation.tabs, navigation.prune, toc.integrate, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Switch to light}

plugins:
  # With '_' as a separator, a search for Qwen3 30B finds Qwen3_30B.
  - search: {separator: '[\s\-_,:!=\[\]()"/]+'}
  - perfdocs

# The plugin adds these too, but Zensical runs no plugin.
extra_css: [performance/perfdocs.css]
extra_javascript: [performance/perfdocs.js]
