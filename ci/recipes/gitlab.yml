# Copy into .gitlab-ci.yml, with diff2test.py and diff2test-ci.sh at the top of the repository.
# Merge requests start in the advisory stage, which runs every test and audits what would have
# been skipped. To start skipping, set DIFF2TEST_STAGE to skip. This matches GitLab's schema, but
# has not run on GitLab.
#
# The runner needs Python 3.9, CMake 3.21, a compiler and curl, and on main strace. Main hands its
# snapshot over as a job's artifact, which no other branch can write. Keep main protected, and keep
# the separate caches for protected branches. If your plan does not let a job's token download
# artifacts, set DIFF2TEST_TOKEN to one with the scope read_api. With neither, every test runs.
#
# Add a weekly pipeline schedule for main, so that its artifacts and its cache do not expire. Set the
# resource groups' process mode to oldest_first, so that an older run cannot come last.
variables:
  DIFF2TEST_STAGE: advise
  DIFF2TEST_STATE: .diff2test-state
  DIFF2TEST_CHANGE: .diff2test-change
  DIFF2TEST_REPORT: diff2test-report

.diff2test:
  stage: test
  parallel:
    matrix: # Each leg has a state of its own.
      - DIFF2TEST_LEG: [Debug, Release]
  script:
    - sh diff2test-ci.sh "$DIFF2TEST_JOB" --config "$DIFF2TEST_LEG" -- -j 4 # or --preset
  artifacts:
    when: always
    paths: [diff2test-report, .diff2test-state]
    reports:
      junit: diff2test-report/junit.xml

test-main:
  extends: .diff2test
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    DIFF2TEST_JOB: main
  resource_group: diff2test-$DIFF2TEST_LEG # one writer of the ledger at a time
  cache:
    key: diff2test-main-$DIFF2TEST_LEG
    paths: [.diff2test-state]
    when: always # a snapshot records the tests that fail, and those are never skipped

test-merge-request:
  extends: .diff2test
  rules:
    - if: $CI_MERGE_REQUEST_LABELS =~ /(^|,)test-everything(,|$)/
      variables:
        DIFF2TEST_ALL: "true"
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    DIFF2TEST_JOB: $DIFF2TEST_STAGE
  before_script:
    - |
      token=${DIFF2TEST_TOKEN:+PRIVATE-TOKEN: $DIFF2TEST_TOKEN}
      latest=$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/jobs/artifacts/$CI_DEFAULT_BRANCH
      for name in snapshot.json junit.xml ledger.jsonl; do
        curl --fail --silent --show-error --location --get --create-dirs \
          --header "${token:-JOB-TOKEN: $CI_JOB_TOKEN}" --data-urlencode "job=test-main: [$DIFF2TEST_LEG]" \
          --output ".diff2test-state/$name" "$latest/raw/.diff2test-state/$name" || true
      done
  cache:
    key: diff2test-change-$CI_MERGE_REQUEST_IID-$DIFF2TEST_LEG
    paths: [.diff2test-change]
    when: always
