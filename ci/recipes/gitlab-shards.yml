# One leg on several machines. gitlab.yml explains the rest. This has not run on GitLab.
stages: [test, join]

variables:
  DIFF2TEST_STAGE: advise # or skip
  DIFF2TEST_REPORT: diff2test-report

test:
  stage: test
  parallel: 4
  variables:
    DIFF2TEST_JOB: $DIFF2TEST_STAGE
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        DIFF2TEST_JOB: main
    - if: $CI_MERGE_REQUEST_LABELS =~ /(^|,)test-everything(,|$)/
      variables:
        DIFF2TEST_ALL: "true"
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      export DIFF2TEST_STATE=diff2test-shard-$CI_NODE_INDEX
      token=${DIFF2TEST_TOKEN:+PRIVATE-TOKEN: $DIFF2TEST_TOKEN}
      project=${CI_MERGE_REQUEST_PROJECT_ID:-$CI_PROJECT_ID}
      latest=$CI_API_V4_URL/projects/$project/jobs/artifacts/$CI_DEFAULT_BRANCH
      for name in snapshot.json junit.xml ledger.jsonl; do
        curl --fail --silent --show-error --location --create-dirs \
          --header "${token:-JOB-TOKEN: $CI_JOB_TOKEN}" \
          --output "$DIFF2TEST_STATE/$name" "$latest/raw/diff2test-state/$name?job=join" || true
      done
    - sh diff2test-ci.sh "$DIFF2TEST_JOB" --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" -- -j 4
  artifacts:
    when: always
    paths: [diff2test-report, diff2test-shard-*]
    reports:
      junit: diff2test-report/junit.xml

join:
  stage: join
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  script:
    - python3 diff2test.py join --into diff2test-state diff2test-shard-*
  artifacts:
    paths: [diff2test-state]
