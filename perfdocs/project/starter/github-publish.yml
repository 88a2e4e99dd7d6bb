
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

  # A push made with the workflow's token starts no Pages build, so the branch is deployed here.
  deploy:
    needs: publish
    runs-on: ubuntu-latest
    concurrency: pages
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    permissions:
      contents: read
      pages: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: gh-pages
          persist-credentials: false
      - uses: actions/upload-pages-artifact@v4
        with:
          path: .
      - uses: actions/deploy-pages@v4
        id: pages
