# Each target brings the environment up to date and forwards to the `effnet` command.

PYTHON ?= python3

# A conda environment made from environment.yml has the command already.
ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/bin/effnet)),)
BIN := $(CONDA_PREFIX)/bin
else
BIN := .venv/bin
INSTALLED := .venv/installed
endif

# Only make's command line counts: many shells and clusters export a DATA of their own.
typed = $(filter command,$(origin $1))
given = $(if $(filter environment,$(origin $1)),$(warning Ignoring the environment's $1. To use it, put $1=... after make))$(typed)
# A variable that is given is passed on as one word, as typed, even if it is empty.
quote = '$(subst ','\'',$(value $1))'
option = $(if $(call given,$2),$1 $(call quote,$2))
argument = $(if $(and $(call given,$1),$(value $1)),$(call quote,$1),$2)
WORDS = $(if $(call given,ARGS),$(ARGS))
OPTIONS = $(call option,--data,DATA) $(call option,--config,CONFIG) $(WORDS)
# The command says so itself, but installing comes first and takes minutes.
DEMO = $(and $(filter train,$(MAKECMDGOALS)),$(if $(call typed,DATA)$(wildcard data/imagenet),,yes))

.PHONY: help train finetune test lint wheel bench

help:
	@echo 'make train VARIANT=b3 [DATA=PATH] [CONFIG=NAME] [ARGS="--epochs 90"]   train, or resume'
	@echo 'make finetune DATASET=cifar100 [VARIANT=b0] [DATA=PATH]                fine-tune; DATASET may be a path'
	@echo 'make bench [VARIANT=b3] [DATA=PATH]                                    time ours beside stock timm'
	@echo 'make test                                                              run the tests'
	@echo 'make lint                                                              ruff, mypy and import-linter'
	@echo 'make wheel                                                             build into dist/, and try the wheel'

train: $(INSTALLED)
	@exec $(BIN)/effnet train $(call argument,VARIANT,b0) $(OPTIONS)

finetune: $(INSTALLED)
	@exec $(BIN)/effnet finetune $(call argument,DATASET) $(call option,--variant,VARIANT) $(OPTIONS)

bench: $(INSTALLED)
	@exec $(BIN)/effnet benchmark $(call argument,VARIANT) $(OPTIONS)

test: $(INSTALLED)
	@$(BIN)/python -m pytest -n 2 --dist worksteal $(WORDS)

lint: $(INSTALLED)
	@$(BIN)/ruff check
	@$(BIN)/ruff format --check
	@$(BIN)/mypy
	@$(BIN)/lint-imports

wheel: $(INSTALLED)
	@$(BIN)/python scripts/check_wheel.py

.venv/installed: pyproject.toml
	@echo "$(if $(DEMO),No DATA given and no data/imagenet: a demo will train after set-up. )Installing into .venv ..." >&2
	@test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	@.venv/bin/python -m pip install --quiet --editable '.[dev]' >&2
	@touch $@
