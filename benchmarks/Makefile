# Speed on AN4, beside Kaldi. KALDI is where that is installed, or where micromamba should put it.
# BENCH_OPTIONS are those of bench.py, such as --table peers. All tables take about an hour, and
# 50 GB in WORK and TMPDIR.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../examples/common.mk

KALDI ?= $(WORK)/kaldi
with_kaldi := $(wildcard $(KALDI)/bin/gmm-est)$(shell command -v micromamba)
AN4 = $(CORPORA)/an4
LEXICON = $(AN4)/etc/an4.dic
NOISES ?= white $(wildcard $(addprefix $(CORPORA)/noise/test/,babble rain helicopter chainsaw baby))
SNRS ?= 20,15,10,5,0
include $(rules)
include $(here)../examples/an4/corpus.mk

.DEFAULT_GOAL := bench
.PHONY: bench
# Makes a file of another example, if its corpus is there.
borrow = $(if $(wildcard $(CORPORA)/$(1)),$(MAKE) -f $(checkout)/examples/$(1)/Makefile \
  ASRKIT='$(ASRKIT)' CORPORA=$(CORPORA) WORK=$(WORK)/$(1) $(WORK)/$(1)/$(2))
bench: $(WORK)/train.h5 $(WORK)/data/test-conditions.h5 $(if $(with_kaldi),$(KALDI)/bin/gmm-est)
	$(call borrow,fsdd,train.features.h5)
	$(call borrow,grid,dev.h5)
	$(PYTHON) $(here)bench.py --asrkit '$(ASRKIT)' --work $(WORK) --lexicon $(LEXICON) \
	  $(BENCH_OPTIONS) $(if $(with_kaldi),--kaldi $(KALDI)) --corpora $(CORPORA)

# `make lips`: lip features on one core, from GRID's clips and from 1080p copies of some.
.PHONY: lips
lips:
	$(call borrow,grid,train.h5)
	$(PYTHON) $(here)lips.py --asrkit '$(ASRKIT)' --work $(WORK)/grid

# `make errors`: beside Kaldi, whisper-small and PocketSphinx, on SIZE recordings a row. The systems and the
# audio are the examples' own, and are made if need be. PEERS is the peers' virtual environment.
SIZE ?= 200
PEERS ?= $(WORK)/peers
AN4_WORK ?= $(checkout)/work/an4
COMMANDS_WORK ?= $(checkout)/work/commands
english = $(wildcard $(CORPORA)/commands/english)
example = $(MAKE) -C $(checkout)/examples/$(1) --no-print-directory WORK=$(2) $(addprefix $(2)/,$(3))
.PHONY: errors
errors: $(PEERS)/whisper-small/model.bin $(if $(with_kaldi),$(KALDI)/bin/gmm-est)
	$(call example,an4,$(AN4_WORK),best/system.h5 lm.arpa data/test-noises.h5 data/test-noisy-rooms.h5)
	$(if $(english),$(call example,commands,$(COMMANDS_WORK)/english,\
	  best/system.h5 data/test-conditions.h5) COMMANDS=$(english))
	$(PYTHON) $(here)recognisers.py --work $(WORK) --peers $(PEERS) --size $(SIZE) \
	  --an4 $(AN4_WORK) --lexicon $(LEXICON) $(if $(english),--commands $(COMMANDS_WORK)/english) \
	  $(if $(with_kaldi),--kaldi $(KALDI)) $(addprefix --noise ,$(wildcard $(CORPORA)/noise/train)) \
	  $(addprefix --room ,$(wildcard $(CORPORA)/rooms/train))

# PyTorch only converts the weights.
$(PEERS)/whisper-small/model.bin:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet faster-whisper==1.2.1 pocketsphinx==5.1.1 transformers torch
	$(PEERS)/bin/ct2-transformers-converter --model openai/whisper-small --quantization int8 --force \
	  --copy_files tokenizer.json preprocessor_config.json --output_dir $(@D)

$(KALDI)/bin/gmm-est:
	micromamba create --yes --quiet --prefix $(KALDI) --channel conda-forge 'kaldi=5.5.1172=cpu*'
