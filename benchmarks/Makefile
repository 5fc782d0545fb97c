# Speed on AN4, beside Kaldi. PEER is the script that trains and times Kaldi's monophones;
# KALDI is where Kaldi is installed, or where micromamba should put it. BENCH_OPTIONS are
# those of bench.py, such as --table peers.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../examples/common.mk

PYTHON ?= python3
PEER ?= $(CORPORA)/../peers/kaldi_mono.py
KALDI ?= $(WORK)/kaldi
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
bench: $(WORK)/train.h5 $(WORK)/data/test-conditions.h5 $(if $(wildcard $(PEER)),$(KALDI)/bin/gmm-est)
	$(call borrow,fsdd,train.features.h5)
	$(call borrow,grid,dev.h5)
	$(PYTHON) $(here)bench.py --asrkit '$(ASRKIT)' --work $(WORK) --lexicon $(LEXICON) \
	  $(BENCH_OPTIONS) \
	  $(if $(wildcard $(PEER)),--peer $(PEER) --kaldi $(KALDI))

$(KALDI)/bin/gmm-est:
	micromamba create --yes --quiet --prefix $(KALDI) --channel conda-forge 'kaldi=5.5.1172=cpu*'
