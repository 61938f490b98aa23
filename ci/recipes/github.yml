# Copy to .github/workflows/tests.yml, with diff2test.py and diff2test-ci.sh at the top of the
# repository. Pull requests start in the advisory stage, which runs every test and audits what
# would have been skipped. To start skipping, set the repository variable DIFF2TEST_STAGE to skip.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    env:
      STAGE: ${{ github.event_name == 'push' && 'main' || vars.DIFF2TEST_STAGE || 'advise' }}
      CMAKE_BUILD_PARALLEL_LEVEL: 4
    steps:
      # A shallow clone is enough: the script fetches the snapshot's commit.
      - uses: actions/checkout@v4

      # The newest state that main saved. Without one, every test runs.
      - name: Restore the snapshot and the ledger
        uses: actions/cache/restore@v4
        with:
          path: build/diff2test-state
          key: diff2test-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: diff2test-

      # The flags give selection by function. The policy stops an old project from linking with
      # -rdynamic, which would defeat them.
      - name: Build and test
        run: |
          sh diff2test-ci.sh "$STAGE" \
            -DCMAKE_C_FLAGS="-ffunction-sections -fdata-sections" \
            -DCMAKE_CXX_FLAGS="-ffunction-sections -fdata-sections" \
            -DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections \
            -DCMAKE_POLICY_DEFAULT_CMP0065=NEW

      # Also when tests fail: the snapshot records which, and those are never skipped.
      - name: Save the snapshot and the ledger
        if: ${{ !cancelled() && env.STAGE == 'main' }}
        uses: actions/cache/save@v4
        with:
          path: build/diff2test-state
          key: diff2test-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Show the selection
        if: ${{ !cancelled() && hashFiles('build/diff2test-report/summary.md') != '' }}
        run: cat build/diff2test-report/summary.md >>"$GITHUB_STEP_SUMMARY"

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: diff2test-${{ github.run_attempt }}
          path: |
            build/diff2test-report
            build/diff2test-state/ledger.jsonl
