
  # Off until you set the variable PERFDOCS_NIGHTLY_RUNNER to the label of a runner on a login node,
  # PERFDOCS_NIGHTLY_SUITE to a suite, and PERFDOCS_NIGHTLY_CLUSTER to a cluster of perfdocs.yml.
  nightly:
    if: github.event_name == 'schedule' && vars.PERFDOCS_NIGHTLY_RUNNER
    runs-on: ${{ vars.PERFDOCS_NIGHTLY_RUNNER }}
    timeout-minutes: 1380
    permissions:
      contents: write
    env:
      SUITE: ${{ vars.PERFDOCS_NIGHTLY_SUITE }}
      CLUSTER: ${{ vars.PERFDOCS_NIGHTLY_CLUSTER || 'local' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "${PERFDOCS_REQUIREMENT:?Set this repository variable}"
      - name: Run the suite
        run: perfdocs run "$SUITE" --release nightly --build "$(date -u +%F)" --on "$CLUSTER" --wait
      - name: Keep the results, of failed jobs too
        if: ${{ !cancelled() }}
        run: |
          perfdocs prune nightly
          perfdocs render
          git add --all
          git -c user.name=perfdocs -c user.email=perfdocs@localhost commit --message "Add a night's results"
          git -c user.name=perfdocs -c user.email=perfdocs@localhost pull --rebase
          git push
      - name: Look for slowdowns
        if: ${{ !cancelled() }}
        run: |
          perfdocs history nightly --format markdown | head -c 1000000 >> "$GITHUB_STEP_SUMMARY" || true
          perfdocs history nightly --format github
