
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
