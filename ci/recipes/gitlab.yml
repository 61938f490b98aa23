# Copy into .gitlab-ci.yml, with diff2test.py and diff2test-ci.sh at the top of the repository.
# Merge requests start in the advisory stage, which runs every test and audits what would have
# been skipped. To start skipping, set DIFF2TEST_STAGE to skip.
#
# The runner needs git, Python 3.9, CMake 3.21 and a compiler. Main's cache must reach merge
# requests: share the cache between runners, and do not separate it for protected branches.
# Where it does not arrive, every test runs.
variables:
  DIFF2TEST_STAGE: advise

.diff2test:
  stage: test
  script:
    # A shallow clone is enough: the script fetches the snapshot's commit.
    # The flags give selection by function. The policy stops an old project from linking with
    # -rdynamic, which would defeat them.
    - >-
      sh diff2test-ci.sh "$STAGE"
      -DCMAKE_C_FLAGS="-ffunction-sections -fdata-sections"
      -DCMAKE_CXX_FLAGS="-ffunction-sections -fdata-sections"
      -DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections
      -DCMAKE_POLICY_DEFAULT_CMP0065=NEW
  cache:
    key: diff2test
    paths: [build/diff2test-state]
    policy: pull
  artifacts:
    when: always
    paths: [build/diff2test-report, build/diff2test-state/ledger.jsonl]
    reports:
      junit: build/diff2test-report/junit.xml

test-main:
  extends: .diff2test
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    STAGE: main
  resource_group: diff2test # one writer of the ledger at a time
  cache:
    policy: pull-push
    when: always # the snapshot records the tests that fail, and those are never skipped

test-merge-request:
  extends: .diff2test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    STAGE: $DIFF2TEST_STAGE
