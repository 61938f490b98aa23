# Copy to .github/workflows/tests.yml, with diff2test.py and diff2test-ci.sh at the top of the
# repository. Changes start in the advisory stage, which runs every test and audits what would
# have been skipped. To start skipping, set the repository variable DIFF2TEST_STAGE to skip.
name: tests

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include: # Each leg has a snapshot of its own. `options` may be `--preset NAME`.
          - leg: debug
            options: --config Debug
          - leg: release
            options: --config Release
    runs-on: ubuntu-24.04
    env:
      DIFF2TEST_STAGE: ${{ github.event_name == 'push' && 'main' || vars.DIFF2TEST_STAGE || 'advise' }}
      DIFF2TEST_STATE: .diff2test-state
      DIFF2TEST_CHANGE: .diff2test-change
      DIFF2TEST_REPORT: diff2test-report
      CMAKE_BUILD_PARALLEL_LEVEL: 4
      DIFF2TEST_RUN: ${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4

      # The newest state that main saved. Without one, every test runs.
      - name: Restore main's snapshot and ledger
        uses: actions/cache/restore@v4
        with:
          path: .diff2test-state
          key: diff2test-main/${{ matrix.leg }}/${{ env.DIFF2TEST_RUN }}
          restore-keys: diff2test-main/${{ matrix.leg }}/

      # GitHub shows a pull request's cache to no other branch.
      - name: Restore what the last push proved
        if: ${{ github.event_name == 'pull_request' }}
        uses: actions/cache/restore@v4
        with:
          path: .diff2test-change
          key: diff2test-change/${{ matrix.leg }}/${{ env.DIFF2TEST_RUN }}
          restore-keys: diff2test-change/${{ matrix.leg }}/

      - name: Install strace
        if: ${{ env.DIFF2TEST_STAGE == 'main' }}
        run: command -v strace || { sudo apt-get update && sudo apt-get install --yes strace; }

      - name: Build and test
        run: sh diff2test-ci.sh "$DIFF2TEST_STAGE" ${{ matrix.options }} -- -j 4

      # Also when tests fail: a snapshot records which, and those are never skipped.
      - name: Save main's snapshot and ledger
        if: ${{ !cancelled() && env.DIFF2TEST_STAGE == 'main' }}
        uses: actions/cache/save@v4
        with:
          path: .diff2test-state
          key: diff2test-main/${{ matrix.leg }}/${{ env.DIFF2TEST_RUN }}

      - name: Save what this push proved
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        uses: actions/cache/save@v4
        with:
          path: .diff2test-change
          key: diff2test-change/${{ matrix.leg }}/${{ env.DIFF2TEST_RUN }}

      - name: Show the selection
        if: ${{ !cancelled() && hashFiles('diff2test-report/summary.md') != '' }}
        run: cat diff2test-report/summary.md >>"$GITHUB_STEP_SUMMARY"

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: diff2test-${{ matrix.leg }}-${{ github.run_attempt }}
          path: diff2test-report
