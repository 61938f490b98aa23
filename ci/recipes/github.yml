# Copy to .github/workflows/tests.yml, with diff2test.py and diff2test-ci.sh at the top of the
# repository. This has been linted, but has not run on GitHub.
#
# GitHub gives each branch caches of its own, and lets a pull request read main's but never write
# them. Do not move this to pull_request_target, which would.
name: tests

on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  schedule:
    - cron: "17 4 * * 1,4" # A cache goes after seven days without use.

permissions:
  contents: read

# Runs of main take turns, so that an older one cannot save the newest cache.
concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # To start skipping, change advise to skip. A fork's pull request would get no repository variable.
  DIFF2TEST_STAGE: ${{ github.ref == 'refs/heads/main' && 'main' || 'advise' }}
  DIFF2TEST_ALL: ${{ contains(github.event.pull_request.labels.*.name, 'test-everything') }}
  DIFF2TEST_STATE: .diff2test-state
  DIFF2TEST_CHANGE: .diff2test-change
  DIFF2TEST_REPORT: diff2test-report
  DIFF2TEST_RUN: ${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include: # Each leg has a state of its own. `options` may be `--preset NAME`.
          - leg: debug
            options: --config Debug
          - leg: release
            options: --config Release
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      # The newest state that main saved. Without one, every test runs.
      - name: Restore main's state
        uses: actions/cache/restore@v4
        with:
          path: .diff2test-state
          key: diff2test-main/${{ matrix.leg }}/${{ env.DIFF2TEST_RUN }}
          restore-keys: diff2test-main/${{ matrix.leg }}/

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

      # Also when tests fail: those are then never skipped. A re-run may be of an older commit.
      - name: Save main's state
        if: ${{ !cancelled() && env.DIFF2TEST_STAGE == 'main' && github.run_attempt == '1' }}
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
