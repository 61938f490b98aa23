# One leg on several machines. github.yml explains the rest. This has not run on GitHub.
name: tests

on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  schedule:
    - cron: "17 4 * * 1,4"

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  DIFF2TEST_STAGE: ${{ github.ref == 'refs/heads/main' && 'main' || 'advise' }} # or skip
  DIFF2TEST_ALL: ${{ contains(github.event.pull_request.labels.*.name, 'test-everything') }}
  DIFF2TEST_STATE: diff2test-state

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - uses: actions/cache/restore@v4
        with:
          path: diff2test-state
          key: diff2test-main/${{ github.run_id }}
          restore-keys: diff2test-main/

      - name: Install strace
        if: ${{ env.DIFF2TEST_STAGE == 'main' }}
        run: command -v strace || { sudo apt-get update && sudo apt-get install --yes strace; }

      - name: Build and test
        run: sh diff2test-ci.sh "$DIFF2TEST_STAGE" --shard ${{ matrix.shard }}/${{ strategy.job-total }} -- -j 4

      - name: Hand over this shard's state
        if: ${{ !cancelled() && env.DIFF2TEST_STAGE == 'main' }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: diff2test-state
          overwrite: true

  join:
    needs: test
    if: ${{ !cancelled() && github.ref == 'refs/heads/main' && github.run_attempt == '1' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: diff2test-shards

      - run: python3 diff2test.py join --into diff2test-state diff2test-shards/*

      - uses: actions/cache/save@v4
        with:
          path: diff2test-state
          key: diff2test-main/${{ github.run_id }}
