# Entry points for a checkout. Each installs asrkit into .venv first, unless ASRKIT names a command.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
CORPORA ?=
bin := $(abspath $(VENV))/bin

ifndef ASRKIT
ASRKIT := $(bin)/asrkit
installed := $(VENV)/installed
endif

# The recipes run in their own folders, so the paths that they are given must be absolute.
absolute = $(abspath $(patsubst ~/%,$(HOME)/%,$(1)))
corpora := $(call absolute,$(or $(CORPORA),corpora))
work = $(call absolute,$(or $(WORK),work/$(firstword $(subst -, ,$@))))
command := $(foreach word,$(ASRKIT),$(if $(and $(findstring /,$(word)),$(wildcard $(word))),$(call absolute,$(word)),$(word)))
recipe = ASRKIT='$(command)' CORPORA=$(corpora) WORK=$(work) --no-print-directory

.PHONY: help install demo an4 grid fsdd commands an4-best an4-ablation grid-best grid-stress tune bench bench-errors test lint docs
.PHONY: english english-scores
.DELETE_ON_ERROR:

help:
	@echo 'make demo     every stage on synthetic digits, with no download'
	@echo 'make test     the tests; with CORPORA=DIR, also those on real speech, and SLOW=1'
	@echo 'make an4      the AN4 recipe; CORPORA=DIR says where the corpus is, or goes'
	@echo 'make grid     the audio-visual recipe, likewise'
	@echo 'make fsdd     isolated digits at 8 kHz with no lexicon, likewise'
	@echo 'make commands spoken commands in English and Arabic, from few examples; SET=dev'
	@echo 'make an4-best, make grid-best   the best systems, which take some minutes more'
	@echo 'make grid-stress    fusion with spoiled video, and with talkers that it was not trained on'
	@echo 'make an4-ablation   what adds anything to the best system, on held-out speakers'
	@echo 'make english  the built-in English system; make english-scores tries the shipped one'
	@echo 'make tune     settings compared on held-out AN4 training speakers'
	@echo 'make bench    speed, beside Kaldi'
	@echo 'make bench-errors   word errors, beside Kaldi, whisper-small and PocketSphinx'
	@echo 'make lint     ruff and mypy'
	@echo 'make docs     write docs/commands.md from --help'
	@echo 'make install  only the virtual environment'

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(bin)/pip install --quiet --editable .
	$(bin)/python -m compileall -q asrkit
	@touch $@

$(VENV)/dev-installed: $(VENV)/installed
	$(bin)/pip install --quiet --editable '.[dev]'
	@touch $@

demo an4 grid fsdd commands: $(installed)
	@$(MAKE) -C examples/$@ $(recipe)

an4-ablation: $(VENV)/installed
	@$(MAKE) -C examples/an4 PYTHON=$(bin)/python $(recipe) ablation

an4-best grid-best: $(installed)
	@$(MAKE) -C examples/$(@:-best=) $(recipe) best

grid-stress: $(installed)
	@$(MAKE) -C examples/grid $(recipe) stress

english: $(installed:%/installed=%/dev-installed)
	@$(MAKE) -C examples/english $(recipe)

english-scores: $(installed)
	@$(MAKE) -C examples/english $(recipe) scores

tune: $(installed)
	@$(MAKE) -C examples/an4 -f tune.mk $(recipe)

bench: $(VENV)/installed
	@$(MAKE) -C benchmarks PYTHON=$(bin)/python $(recipe) \
	  $(if $(KALDI),KALDI=$(call absolute,$(KALDI)))

bench-errors: $(VENV)/installed
	@$(MAKE) -C benchmarks errors PYTHON=$(bin)/python $(recipe) \
	  $(foreach name,KALDI PEERS AN4_WORK COMMANDS_WORK,$(if $($(name)),$(name)=$(call absolute,$($(name)))))

test: $(VENV)/dev-installed
	CORPORA=$(call absolute,$(CORPORA)) $(bin)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/dev-installed
	$(bin)/ruff check .
	$(bin)/ruff format --check .
	$(bin)/mypy

docs: $(VENV)/installed
	$(bin)/python docs/reference.py > docs/commands.md
