# `kilnfmt init --recipe review` saves this as .github/workflows/kilnfmt-review.yml, with KILNFMT_SOURCE filled in.
# Each pull request gets one comment, kept up to date, on what it changes in anything that runs and in what
# tasks are given. A fork's token may not comment, so there the report is only in the job's summary.
name: kilnfmt review
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: kilnfmt-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # This is the merge that GitHub would make, and its first parent is the base branch.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: pip install "$KILNFMT_SOURCE"
        env:
          KILNFMT_SOURCE: "git+https://HOST/OWNER/kilnfmt@COMMIT"
      - name: Review
        # Status 1 says that there is something to read. Only a review that could not be done fails.
        run: |
          kilnfmt review . --base HEAD^1 --output "$RUNNER_TEMP/review.md" || [ $? -eq 1 ]
          kilnfmt review . --base HEAD^1 --output "$RUNNER_TEMP/review.html" || [ $? -eq 1 ]
          cat "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: kilnfmt-review
          path: ${{ runner.temp }}/review.html
      - name: Comment
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.user.login == "github-actions[bot]" and (.body | startswith("<!-- kilnfmt review -->"))'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq ".[] | select($ours) | .id" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$RUNNER_TEMP/review.md"
          elif ! grep -q '^Nothing that can run has changed\. 0 errors' "$RUNNER_TEMP/review.md"; then
            gh api --silent "$issues/$NUMBER/comments" --field "body=@$RUNNER_TEMP/review.md"
          fi
