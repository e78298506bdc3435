# Save this as .github/workflows/phones.yml, and set two repository variables:
#   DEPLOYTOOL_GIT_URL  where to clone deploytool from; end it with @TAG or @COMMIT to pin it
#   DEPLOYTOOL_HISTORY  a path outside the workspace, on the runner that keeps the history
name: Phones

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  DEPLOYTOOL_GIT_URL: ${{ vars.DEPLOYTOOL_GIT_URL }}

jobs:
  measure:
    # A fork's code must not run on your own machines.
    if: ${{ !github.event.pull_request.head.repo.fork }}
    runs-on: [self-hosted, linux] # add the label of the runners that have the phones
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        device: [s6, pixel 8]
    env:
      DEVICE: ${{ matrix.device }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - name: Install
        run: pip install "git+$DEPLOYTOOL_GIT_URL"
      - name: Measure, and check the budgets
        run: deploytool bench --suite ci --device "$DEVICE" --out results/bench
      - uses: actions/checkout@v5
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - name: Compare with the base branch
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: deploytool compare base/model.keras model.keras --variant int8 --calibration calibration.npy --device "$DEVICE" --out results/compare
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ strategy.job-index }}
          path: results/*/result.json
          overwrite: true

  report:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - name: Install
        run: pip install "git+$DEPLOYTOOL_GIT_URL"
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          path: results
      - name: Merge the jobs' results
        run: |
          deploytool report results --out report
          cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: report
          overwrite: true
      - name: Comment on the pull request
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file report/summary.md --edit-last --create-if-none

  history:
    needs: measure
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: [self-hosted, linux] # add the label of the one runner that keeps the history
    env:
      DEPLOYTOOL_HISTORY: ${{ vars.DEPLOYTOOL_HISTORY }}
    steps:
      - uses: actions/checkout@v5 # also clears what the last run left in the workspace
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - name: Install
        run: pip install "git+$DEPLOYTOOL_GIT_URL"
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          path: results
      - name: Add the results, and chart the trends
        run: deploytool history results --store "$DEPLOYTOOL_HISTORY" --out history
      - uses: actions/upload-artifact@v4
        with:
          name: history
          path: history
          overwrite: true
