# Set the repository variable PERFDOCS_REQUIREMENT to where pip finds perfdocs,
# such as git+https://HOST/OWNER/perfdocs@TAG.
name: perfdocs

on:
  pull_request:
  push:
    tags: ["*"]

permissions: {}

env:
  PERFDOCS_REQUIREMENT: ${{ vars.PERFDOCS_REQUIREMENT }}

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "${PERFDOCS_REQUIREMENT:?Set this repository variable}"
      - run: perfdocs check --format github
      - name: Report recipe changes
        if: ${{ !cancelled() }}
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: perfdocs diff "$BASE" --format markdown >> "$GITHUB_STEP_SUMMARY"

  publish:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "${PERFDOCS_REQUIREMENT:?Set this repository variable}"
      - run: perfdocs publish --release "$GITHUB_REF_NAME"
