"""The HTML pages: views, and what turns reports into words and pictures.

`views/` has a module for each page, and reads only through `dashboard.queries`. `templates/` and
`static/capiscope/` hold the rest, with no build step. `pytest tests/browser` runs the pages in Chromium,
with axe-core in both themes. When you change a page:

- The Content-Security-Policy allows no inline style or script, so sizes from data are SVG attributes.
- A refresh merges new HTML into the page node by node. Give an element an `id` or a `data-key` if it can
  change place, or it will hand its open or focused state to a neighbour.
- Show a source's read time with `{% last_read %}`. An unchanged page is rendered only once a minute.
- The stylesheet relies on `light-dark()`, `oklch()` and `:has()`.
"""
