# Every stage, on synthetic digits. The figures show that the toolkit works, and nothing more.
include $(dir $(lastword $(MAKEFILE_LIST)))../common.mk

LEXICON = $(WORK)/lexicon.txt
NOISES ?= white
SNRS ?= clean,20,10,0
SYSTEMS ?= baseline paper offline adaptive
DEV_SNRS ?= clean,20,10,0
# A small `offline`, with a rejection threshold.
TRAIN_MASK_OPTIONS ?= --steps 60 --width 48
AUGMENT_OPTIONS ?= --copies 3
BEST_TRAIN_OPTIONS ?= --gaussians 4
REJECT ?= 0
VIDEO_TRAIN_OPTIONS ?= --gaussians 4
include $(rules)

all: $(WORK)/tour.log

$(WORK)/lexicon.txt:
	mkdir -p $(@D) && $(ASRKIT) synth --print-lexicon > $@

# The training set passes through a Kaldi data directory, as a real corpus would.
$(WORK)/train.h5:
	rm -rf $(WORK)/kaldi-train
	$(ASRKIT) synth --voices 8 | $(ASRKIT) export --format kaldi -o $(WORK)/kaldi-train
	$(ASRKIT) import $(WORK)/kaldi-train -o $@

# Other seeds give other voices.
$(WORK)/test.h5:
	$(ASRKIT) merge <($(ASRKIT) synth --voices 2 --seed 1) <($(ASRKIT) synth --voices 2 --seed 2) -o $@

$(WORK)/dev.h5:
	$(ASRKIT) synth --voices 3 --seed 3 -o $@

$(WORK)/tour.log: $(WORK)/train.features.h5 $(WORK)/am.h5 $(WORK)/baseline/system.h5 \
    $(WORK)/test.h5 $(WORK)/data/test-conditions.h5 $(WORK)/mask.h5
	$(ASRKIT) info $(WORK)/am.h5 > $@
	$(ASRKIT) $(logmel) $(WORK)/data/test-conditions.h5 | $(ASRKIT) mask --model $(WORK)/mask.h5 | \
	  $(ASRKIT) score-mask --clean $(WORK)/test.h5 >> $@
	$(ASRKIT) subset $(WORK)/test.h5 --first 1 | $(ASRKIT) export --format wav -o $(WORK)/one.wav
	$(ASRKIT) transcribe --system $(WORK)/baseline/system.h5 $(WORK)/one.wav >> $@
	$(ASRKIT) plot $(WORK)/am.h5 -o $(WORK)/training.png
	$(ASRKIT) subset $< --first 1 | $(ASRKIT) align --model $(WORK)/am.h5 | \
	  $(ASRKIT) export --format ctm --level phone >> $@
