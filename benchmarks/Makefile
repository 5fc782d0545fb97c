# Speed on AN4, beside Kaldi. KALDI is where that is installed, or where micromamba should put it.
# BENCH_OPTIONS are those of bench.py, such as --table peers. All tables take about an hour, and
# 50 GB in WORK and TMPDIR.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../examples/common.mk

PYTHON ?= python3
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
	$(call borrow,grid,train.h5)
	$(PYTHON) $(here)bench.py --asrkit '$(ASRKIT)' --work $(WORK) --lexicon $(LEXICON) \
	  $(BENCH_OPTIONS) $(if $(with_kaldi),--kaldi $(KALDI))

$(KALDI)/bin/gmm-est:
	micromamba create --yes --quiet --prefix $(KALDI) --channel conda-forge 'kaldi=5.5.1172=cpu*'
