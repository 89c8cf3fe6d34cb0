# `kilnfmt init --recipe gate` saves this as .github/workflows/kilnfmt-gate.yml, with KILNFMT_SOURCE filled in.
# It fails if anything that can run is not signed by the keys in .github/allowed_signers.
# A pull request runs its own copy of this file, so make the signers the code owners of /.github/.
# kilnfmt's docs/gate.md has the rulesets that go with it.
name: kilnfmt gate
on:
  pull_request:
  push:
    branches: ["**"]
    paths-ignore: ["**/task_run.kiln", "**/eval_run.kiln"]
permissions:
  contents: read
jobs:
  approved:
    # `approved` is the check to require. A skipped job counts as passed, so a push must not share that name.
    name: ${{ github.event_name == 'push' && 'pushed' || 'approved' }}
    # If Kiln syncs another branch than the default, name it here.
    if: github.event_name != 'push' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    steps:
      # For a pull request, this is the merge that GitHub would make. Add no step that runs its tools.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The history holds the revocations that a change may have deleted.
          fetch-depth: 0
          # Whoever fetches a submodule gets its code, so the gate fails on one that it cannot read. A
          # private one needs a `token` or an `ssh-key` here that may only read it.
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: pip install "$KILNFMT_SOURCE"
        env:
          KILNFMT_SOURCE: "git+https://HOST/OWNER/kilnfmt@COMMIT"
      - name: Gate
        env:
          # With 2, nobody passes their own change alone.
          SIGNATURES: 1
          # A pull request is judged by the keys of its base, so that it cannot bring its own.
          KEYS_FROM: ${{ github.event.pull_request.base.sha || github.sha }}
        run: |
          git show "$KEYS_FROM:.github/allowed_signers" > "$RUNNER_TEMP/allowed_signers"
          kilnfmt status --signers "$RUNNER_TEMP/allowed_signers" --signatures "$SIGNATURES"
