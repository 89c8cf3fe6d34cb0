# `kilnfmt init --recipe check` saves this as .github/workflows/kilnfmt-check.yml, with KILNFMT_SOURCE filled in.
# Findings appear as annotations on the pull request.
name: kilnfmt check
on:
  pull_request:
  push:
    branches: ["**"]
    # Kiln's app pushes each run as it is saved.
    paths-ignore: ["**/task_run.kiln", "**/eval_run.kiln"]
permissions:
  contents: read
concurrency:
  group: kilnfmt-check-${{ github.ref }}
  cancel-in-progress: true
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: pip install "$KILNFMT_SOURCE"
        env:
          KILNFMT_SOURCE: "git+https://HOST/OWNER/kilnfmt@COMMIT"
      - run: kilnfmt check --format github
      # Install here any packages that your tools import.
      - name: Get a sandbox, in which tests need no approval
        run: |
          sudo apt-get update -qq && sudo apt-get install -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: kilnfmt test --sandbox
