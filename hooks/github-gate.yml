# Save as .github/workflows/kilnfmt-gate.yml. It fails a pull request that holds anything which can run and
# which no signer has approved. Make it a required check of the branch that Kiln syncs, and require pull
# requests to be up to date: the merge of two approved versions is a third.
#
# Set two repository variables, which no pull request can change:
#   KILNFMT_SIGNERS  the lines of an OpenSSH allowed_signers file
#   KILNFMT_SOURCE   a pinned source, such as git+https://HOST/OWNER/kilnfmt@COMMIT
name: kilnfmt gate
# Under `pull_request`, GitHub would run the pull request's own copy of this file. Under this event it runs
# the repository's. Never add a step that runs anything from `proposed`: kilnfmt only reads it.
on: pull_request_target
permissions:
  contents: read
jobs:
  approved:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$KILNFMT_SOURCE"
        env:
          KILNFMT_SOURCE: ${{ vars.KILNFMT_SOURCE }}
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          path: proposed
          # The history holds the revocations that a pull request may have deleted.
          fetch-depth: 0
          # Whoever fetches a submodule gets its code, so the gate fails on one that it cannot read. A
          # private one needs a `token` or an `ssh-key` here that may only read it.
          submodules: recursive
          persist-credentials: false
      - name: Gate
        env:
          KILNFMT_SIGNERS: ${{ vars.KILNFMT_SIGNERS }}
        run: |
          printf '%s\n' "$KILNFMT_SIGNERS" > "$RUNNER_TEMP/allowed_signers"
          kilnfmt -C proposed status --signers "$RUNNER_TEMP/allowed_signers"
