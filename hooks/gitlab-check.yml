# `kilnfmt init` adds these jobs for GitLab, with KILNFMT_SOURCE filled in.
.kilnfmt:
  image: python:3.13
  variables:
    KILNFMT_SOURCE: "git+https://HOST/OWNER/kilnfmt@COMMIT"
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  before_script:
    - pip install "$KILNFMT_SOURCE"

# This only reads the branch, and works on any runner.
kilnfmt-check:
  extends: .kilnfmt
  script:
    - kilnfmt check

# Nobody has read the branch's code yet, so it runs only in the sandbox, away from the job's token and variables.
# The runner must allow user namespaces. If yours does not, this job fails and runs nothing: use another, or delete the job.
kilnfmt-test:
  extends: .kilnfmt
  script:
    - apt-get update -qq && apt-get install -qq bubblewrap
    # Install here any packages that your tools import.
    - kilnfmt test --sandbox --junit kilnfmt-tests.xml
  artifacts:
    when: always
    reports:
      junit: kilnfmt-tests.xml
