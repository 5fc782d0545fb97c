# Speed on AN4, beside Kaldi. PEER is the script that trains and times Kaldi's monophones;
# KALDI is where Kaldi is installed, or where micromamba should put it.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../examples/common.mk

PYTHON ?= python3
PEER ?= $(CORPORA)/../peers/kaldi_mono.py
KALDI ?= $(WORK)/kaldi
AN4 = $(CORPORA)/an4
LEXICON = $(AN4)/etc/an4.dic
include $(rules)
include $(here)../examples/an4/corpus.mk

.DEFAULT_GOAL := bench
.PHONY: bench
bench: $(WORK)/train.h5 $(WORK)/test.h5 $(if $(wildcard $(PEER)),$(KALDI)/bin/gmm-est)
	$(PYTHON) $(here)bench.py --asrkit '$(ASRKIT)' --work $(WORK) --lexicon $(LEXICON) \
	  $(if $(wildcard $(PEER)),--peer $(PEER) --kaldi $(KALDI))

$(KALDI)/bin/gmm-est:
	micromamba create --yes --quiet --prefix $(KALDI) --channel conda-forge 'kaldi=5.5.1172=cpu*'
