- id: kilnfmt
  name: kilnfmt check
  description: Validate, lint and type-check the AI-agent tools that a commit touches.
  entry: kilnfmt check --pre-commit
  language: python
  # If a tool uses syntax that this Python cannot read, kilnfmt has uv get it a newer one.
  additional_dependencies: [uv]
  files: \.(kiln|py|kerf|json)$
  exclude: (^|/)(task_run|eval_run)\.kiln$
  # A commit that only deletes a tool.py passes no file name, and must still be checked.
  always_run: true
  require_serial: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: 3.2.0
