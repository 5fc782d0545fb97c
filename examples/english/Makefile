# The built-in English system, from five hours of LibriSpeech. `make scores` tries the shipped one.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../common.mk

LIBRISPEECH = $(CORPORA)/librispeech/train-clean-5
LIBRISPEECH_URL ?= https://www.openslr.org/resources/31/train-clean-5.tar.gz
CMUDICT ?= $(shell $(PYTHON) -c \
  "import pocketsphinx; print(pocketsphinx.get_model_path('en-us/cmudict-en-us.dict'))")
# That babble is made of AN4's talkers, on whom the system is tested.
TRAINING_NOISES ?= $(filter-out %/babble,$(wildcard $(CORPORA)/noise/train/*))
TRAINING_ROOMS ?= $(wildcard $(CORPORA)/rooms/train)
FIRST_OPTIONS ?= --units triphone --leaves 1000 --gaussians 2
COPIES ?= 1
SYSTEM ?= english
AN4 = $(CORPORA)/an4
IMPORTED = $(WORK)/an4
SYSTEMS =
include $(rules)

.DEFAULT_GOAL := english
.PHONY: english scores
english: $(WORK)/english.h5 $(WORK)/other-speech.opus
	@echo 'To ship them, copy $^ to asrkit/ready/.'

$(LIBRISPEECH):
	rm -rf $@.partial && mkdir -p $@.partial
	$(download) $(LIBRISPEECH_URL) | tar -xzf - -C $@.partial
	mv $@.partial/LibriSpeech/train-clean-5 $@ && rm -r $@.partial

$(WORK)/speech.h5: | $(LIBRISPEECH)
	@mkdir -p $(@D)
	$(ASRKIT) import $(LIBRISPEECH) -o $@

# With all of CMUdict as its lexicon, the model gets a unit for every triphone in it.
$(WORK)/first.h5: $(WORK)/speech.h5 $(call settings,first,$(FIRST_OPTIONS))
	$(ASRKIT) featurize $< | $(ASRKIT) train-hmm --lexicon $(CMUDICT) $(FIRST_OPTIONS) -o $@

varying = $(addprefix --noise ,$(TRAINING_NOISES)) $(addprefix --room ,$(TRAINING_ROOMS))
folders = $(addprefix $(WORK)/copy,$(COPIES))
$(folders:=/done): %/done: $(WORK)/speech.h5 $(WORK)/first.h5 $(here)encode.py $(here)pieces.py \
    $(call settings,varying,$(varying))
	rm -rf $*
	$(PYTHON) -B $(here)encode.py $(WORK)/speech.h5 $(WORK)/first.h5 $* $(varying)
	@touch $@

$(WORK)/uncalibrated.h5: $(folders:=/done) $(here)build.py $(call settings,copies,$(COPIES))
	$(PYTHON) -B $(here)build.py $(WORK)/first.h5 $(CMUDICT) $(folders) -o $@

# A long, imperfect transcript of ALIGNED's sentences, at two lengths.
ALIGNED ?= $(CORPORA)/librispeech/dev-other
.PHONY: alignment
alignment:
	@mkdir -p $(WORK)
	for minutes in 30 60; do $(PYTHON) -B $(here)alignment.py $(ALIGNED) $(WORK) $$minutes; done

# The threshold and confidences come from development words and AN4's training sentences.
WORDS = $(CORPORA)/commands/english
ifeq ($(wildcard $(WORDS)),)
$(WORK)/english.h5: $(WORK)/uncalibrated.h5
	@echo '$(WORDS) is missing, so the system will reject no speech.' >&2
	cp $< $@
else
$(WORK)/english.h5: $(WORK)/uncalibrated.h5 $(WORK)/an4/train.h5 $(here)calibrate.py
	$(ASRKIT) import --folders words $(WORDS)/dev -o $(WORK)/commands.h5
	$(ASRKIT) import --folders words $(WORDS)/other-words-dev -o $(WORK)/others.h5
	$(ASRKIT) merge $(WORK)/commands.h5 $(WORK)/others.h5 -o $(WORK)/words.h5
	ls $(WORDS)/dev > $(WORK)/words.txt
	$(PYTHON) -B $(here)calibrate.py $< $(WORK)/words.h5 $(WORK)/words.txt $(WORK)/an4/train.h5 -o $@
endif

$(WORK)/other-speech.opus: $(here)other_speech.py | $(LIBRISPEECH)
	@mkdir -p $(@D)
	$(PYTHON) -B $< $(LIBRISPEECH) $@

include $(here)../an4/corpus.mk
ifneq ($(filter scores,$(MAKECMDGOALS)),)
include $(here)scores.mk
endif
