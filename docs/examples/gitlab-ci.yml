# Save this as .gitlab-ci.yml, and set two CI/CD variables:
#   DEPLOYTOOL_GIT_URL  where to clone deploytool from; end it with @TAG or @COMMIT to pin it
#   DEPLOYTOOL_HISTORY  a path outside the build folder, on the runner that keeps the history
# Runners tagged `phones` and `history` use the shell executor, and have Python 3.14.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

stages: [measure, report]

default:
  image: python:3.14
  before_script:
    - python3.14 -m venv .venv
    - . .venv/bin/activate
    - pip install "git+$DEPLOYTOOL_GIT_URL"

.on-each-phone:
  stage: measure
  tags: [phones]
  timeout: 1h
  parallel:
    matrix:
      - DEVICE: [s6, pixel 8]
  artifacts:
    when: always
    paths: [results/*/result.json]

bench:
  extends: .on-each-phone
  script:
    - deploytool bench --suite ci --device "$DEVICE" --out "results/$CI_JOB_ID"

compare:
  extends: .on-each-phone
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git fetch --depth 1 origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - mkdir base
    - git archive FETCH_HEAD model.keras | tar -x -C base
    - deploytool compare base/model.keras model.keras --variant int8 --calibration calibration.npy --device "$DEVICE" --out "results/$CI_JOB_ID"
  allow_failure:
    exit_codes: 4 # inconclusive: a warning, not a failure

report:
  stage: report
  when: always
  script:
    - deploytool report results --out report
  artifacts:
    expose_as: Phone report
    paths: [report/]
    reports:
      junit: report/junit.xml

history:
  stage: report
  tags: [history]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  script:
    - deploytool history results --store "$DEPLOYTOOL_HISTORY" --out history
  artifacts:
    paths: [history/]
