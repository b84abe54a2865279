name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # .ci/run installs Debian's Chromium and Prometheus, as root.
    container:
      image: python:3.11-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      # The checkout belongs to the runner's user, and a test installs from it with git.
      - run: git config --system --add safe.directory '*'
      - run: bash .ci/run

  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: docker build -f deploy/Dockerfile -t capiscope .
      - name: Serve the demo from the image, with a read-only root
        run: |
          docker run --detach --name demo --read-only --tmpfs /tmp --publish 127.0.0.1:8000:8000 \
            --env CAPISCOPE_ACCESS=anonymous capiscope serve --demo --host '*'
          curl --fail --silent --show-error --retry 60 --retry-delay 2 --retry-all-errors \
            http://127.0.0.1:8000/api/v1/summary | jq --exit-status '.clusters > 0'
      - if: always()
        run: docker logs demo
