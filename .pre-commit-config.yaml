# `make lint` runs the project's own ruff, mypy and import-linter, from .venv or the active conda environment.
repos:
  - repo: local
    hooks:
      - id: lint
        name: make lint
        entry: make lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
