# Rules for asrkit recipes; docs/recipes.md describes them. They need GNU make 3.81 and bash.
# Set the variables first, then:  include $(shell asrkit rules)

ASRKIT ?= asrkit
WORK ?= work
NOISES ?= white
SNRS ?= clean,20,15,10,5,0
DEV_NOISES ?= white pink
DEV_SNRS ?= clean,15,10,5,0,-5,-10,-15
SYSTEMS ?= baseline paper
ADAPTED_TRAIN_OPTIONS ?= --lda 40 --sat
offline_only := $(foreach name,BEST_TRAIN_OPTIONS BEST_FEATURE_OPTIONS BEST_FUSION_OPTIONS \
  AUGMENT_OPTIONS TRAIN_MASK_OPTIONS SPECTRUM_OPTIONS FEATURE_OPTIONS LM_OPTIONS DECODE_OPTIONS \
  REJECT,$(if $($(name)),$(name)))
BEST_TRAIN_OPTIONS ?= $(if $(LEXICON),--units triphone) --lda 40 --sat --gaussians 8 --network
BEST_FUSION_OPTIONS ?= --caution 0
ENCODER_AUGMENT_OPTIONS ?= --snr -15:15 --speed 0
SPOIL_OPTIONS ?= --draw 2

# make 3.81 has no .SHELLFLAGS.
SHELL := /usr/bin/env bash -o pipefail
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SUFFIXES:
.DEFAULT_GOAL := all
.PHONY: all always best-notice

# Text. `expanded` writes out each ~ and ~user, which a shell leaves alone in quotes and after =.
quoted = '$(subst ','\'',$(strip $(1)))'
at_home = $(patsubst $(2)%,$(or $(wildcard $(2)),$(2))%,$(1))
expanded = $(foreach word,$(subst =~/,=$(HOME)/,$(1)),$(if $(filter ~%,$(word)),$(call \
  at_home,$(word),$(firstword $(subst /, ,$(word)))),$(word)))
values_of = $(patsubst $(1)=%,%,$(filter $(1)=%,$(subst $(1) ,$(1)=,$(strip $(2)))))
override WORK := $(call expanded,$(WORK))

# What goes stale. make compares only dates, and so misses a new option or an older file.
# A stamp is an empty file with a checksum in its name: when the checksum changes, the stamp is
# missing. The empty rule keeps make from thinking it an intermediate file.
checksum = { export TZ=UTC0 LC_ALL=C; $(1) } 2>/dev/null | cksum
stamp_named = $(eval $(1):)$(1)
stamp = $(call stamp_named,$(WORK)/stamps/$(subst .,_,$(1)).$(firstword \
  $(shell $(call checksum,$(2)))))
$(WORK)/stamps/%:
	@mkdir -p $(@D) && rm -f $(basename $@).* && touch $@

describe := $(if $(shell stat -c %s . 2>/dev/null),stat -Lc '%n %s %y',stat -Lf '%N %z %Fm')
listing = if test -d $(1); then \
  (cd $(1) && find -L . -type f ! -path '*/.*' -exec $(describe) {} + | sort); \
  else $(describe) $(1) | cut -d' ' -f2-; fi;
text = echo $(call quoted,$(subst $(WORK)/,,$(1)));

# $(call settings,NAME,TEXT) changes with TEXT, and $(call contents,NAME,PATHS) with any file there.
settings = $(call stamp,$(1),$(call text,$(2)))
contents = $(call stamp,$(1),$(foreach path,$(call expanded,$(2)),$(call listing,$(path))) :;)

# What lies under WORK may be yet to be made, so its checksum is taken afterwards, and kept in a
# file. $(call watched,PATHS) gives the paths and those files.
watched = $(1) $(patsubst $(WORK)/%,$(WORK)/seen/%.sum,$(filter $(WORK)/%,$(1)))
.PRECIOUS: $(WORK)/seen/%.sum
$(WORK)/seen/%.sum: $(WORK)/%
	@mkdir -p $(@D) && $(call checksum,$(call listing,$<)) > $@
$(shell find $(WORK)/seen -name '*.sum' 2>/dev/null | while read -r sum; do \
  path=$${sum/'$(WORK)/seen'/$(WORK)}; \
  $(call checksum,$(call listing,$${path%.sum})) | cmp -s - $$sum || echo $$sum; done): always

# The files that a grammar imports. asrkit is asked once for each grammar.
ask_once = $(if $(filter undefined,$(origin $(1))),$(eval $(1) := $(shell $(2) 2>/dev/null)))$($(1))
imports = $(foreach grammar,$(wildcard $(call values_of,--grammar,$(1))),$(call \
  ask_once,imports-$(grammar)$(strip $(2)),$(ASRKIT) rules --imports $(grammar) $(2:%=--encoding %)))

# $(call depends,NAME,COMMAND): prerequisites for its options, and for the files that they name.
named = $(filter-out | -%,$(subst .py:,.py ,$(subst =, ,$(subst ",,$(subst ',,$(1))))))
folders = $(foreach option,--noise --room --encoder,$(call values_of,$(option),$(1)))
outside = $(filter-out $(WORK)/%,$(call folders,$(1)) \
  $(foreach path,$(wildcard $(call named,$(1))),$(if $(wildcard $(path)/.),,$(path)))) \
  $(call imports,$(1),$(lastword $(call values_of,--encoding,$(1))))
needs = $(call watched,$(patsubst %/,%,$(filter $(WORK)/%,$(call named,$(2))))) $(call stamp,$(1),\
  $(call text,$(2)) $(foreach path,$(call outside,$(2)),$(call listing,$(path))))
depends = $(call needs,$(1),$(call expanded,$(2)))

# $(call made,TARGET,SOURCE,CHAIN) defines the rule that runs a chain of commands on an archive.
# TARGET, SOURCE and the archives that CHAIN names may be patterns.
run = $(if $(filter |,$(1)),run $(call quoted,$(1)),$(strip $(1)))
reading = $(call expanded,$(firstword $(2)) $(1) $(wordlist 2,$(words $(2)),$(2)))
stamp_of = $(subst /,-,$(subst %,,$(patsubst $(WORK)/%,%,$(1))))
define chain_rule
$(1): $(call watched,$(2)) $(call depends,$(call stamp_of,$(1)),$(3))
	$$(ASRKIT) $(call run,$(call reading,$$<,$(subst /%.h5,/$$*.h5,$(3)))) -o $$@
$(if $(findstring %,$(1)),.PRECIOUS: $(1))
endef
made = $(eval $(call chain_rule,$(strip $(1)),$(strip $(2)),$(subst |, | ,$(3))))

# The data. A recipe that sets no TRAIN, DEV or TEST gives its own rule for the archive.
imported = $(if $(filter %.h5,$(2)),$(call contents,$(1),$(2)),$(call stamp,$(1),\
  $(ASRKIT) import $(2) $(3) --list-files | tr '\n' '\0' | xargs -0 $(describe);))
define import_rule
$(WORK)/$(1).h5: $(call imported,$(1),$(2),$(3)) $(call settings,import-$(1),$(2) $(3))
	$$(ASRKIT) $(if $(filter %.h5,$(2)),subset $(2),import $(2) $(3)) -o $$@
endef
import = $(eval $(call import_rule,$(1),$(call expanded,$(2)),$(call expanded,$(IMPORT_OPTIONS) $(3))))
$(if $(TRAIN),$(call import,train,$(TRAIN)))
$(if $(DEV),$(call import,dev,$(DEV)))
$(if $(TEST),$(call import,test,$(TEST)))

# $(eval $(call noisy,TARGET,SOURCE,NOISES,OPTIONS)) adds noise to an archive.
noisy = $(call made,$(1),$(2),add-noise $(3:%=--noise %) $(4))
test_mixing = --snr $(SNRS) $(ROOMS:%=--room %) $(CHANNEL_EFFECTS:%=--channel-effect %) \
  $(ADD_NOISE_OPTIONS)
$(call noisy,$(WORK)/data/test-conditions.h5,$(WORK)/test.h5,$(NOISES),$(test_mixing))
$(call noisy,$(WORK)/data/dev-conditions.h5,$(WORK)/dev.h5,$(DEV_NOISES),--snr $(DEV_SNRS) --seed 1)

# $(call front_end,STAGES,FEATURE OPTIONS): the chain from audio to features.
logmel = featurize --kind logmel $(SPECTRUM_OPTIONS)
front_end = $(logmel) | $(if $(strip $(1)),$(1) |) featurize $(or $(2),$(FEATURE_OPTIONS))

# What is learned from the training set.
learn = $(call made,$(WORK)/$(1),$(WORK)/train.h5,$(2))
$(call learn,train.features.h5,$(call front_end))
$(call learn,prior.h5,$(logmel) | train-prior --gaussians 0)
$(call learn,mixture-prior.h5,$(logmel) | train-prior)
$(call learn,lm.arpa,train-lm $(LM_OPTIONS))

# $(eval $(call mask_network,NAME,NOISES)) trains $(WORK)/NAME.h5.
mask_network = $(call learn,$(1).h5,\
  $(logmel) --keep audio | train-mask $(2:%=--noise %) $(TRAIN_MASK_OPTIONS))
$(call mask_network,mask,$(TRAIN_NOISES))

# $(eval $(call model,NAME,OPTIONS,FEATURES)) trains $(WORK)/NAME.h5, by default on the audio.
model = $(call made,$(WORK)/$(1).h5,$(or $(3),$(WORK)/train.features.h5),\
  train-hmm $(LEXICON:%=--lexicon %) $(2))

# $(eval $(call system,NAME,STAGES,DECODE OPTIONS,FEATURE OPTIONS)) decodes any $(WORK)/data/SET.h5
# into $(WORK)/NAME/SET.hyp.h5. STAGES, joined by |, enhance the log-mel and may be empty.
define bundle_rule
bundled += $(1)
$(WORK)/$(1)/system.h5: $(call depends,bundle-$(1),$(2))
	$$(ASRKIT) bundle $(call quoted,$(call expanded,$(2))) -o $$@
endef
bundle = $(if $(filter oracle %=oracle --function%,$(2)),,$(eval $(call bundle_rule,$(1),$(2))))
decodes = $(call made,$(WORK)/$(1)/%.hyp.h5,$(WORK)/data/%.h5,$(2))
chain_system = $(call decodes,$(1),$(2))$(call bundle,$(1),$(subst |, | ,$(2)))
system = $(call chain_system,$(1),$(call front_end,$(2),$(4)) | decode $(3))

language = $(GRAMMAR:%=--grammar %) $(LM:%=--lm %)
decoding = --model $(WORK)/am.h5 $(language) $(DECODE_OPTIONS)
paper_stages = estimate-noise $(ESTIMATE_NOISE_OPTIONS) | mask $(MASK_OPTIONS) | \
  reconstruct --prior $(WORK)/prior.h5 $(RECONSTRUCT_OPTIONS)
learned_stages = mask --model $(WORK)/mask.h5 | reconstruct
skip_bad = $(filter --skip-bad,$(TRAIN_OPTIONS))
$(call model,am,$(TRAIN_OPTIONS))
$(call system,baseline,,$(decoding))
$(call system,paper,$(paper_stages),$(decoding))

# The best that clean training speech alone gives, with and without a front end.
language_or_trigram = $(or $(strip $(language)),--lm $(WORK)/lm.arpa)
adapted_decoding = --model $(WORK)/adapted-am.h5 $(language_or_trigram) $(DECODE_OPTIONS)
$(call model,adapted-am,$(ADAPTED_TRAIN_OPTIONS) $(skip_bad))
$(call system,adapted,,$(adapted_decoding))
$(call system,vts,reconstruct --prior $(WORK)/mixture-prior.h5,$(adapted_decoding))
$(call system,learned,$(learned_stages),$(adapted_decoding))

# The best with no download: a recogniser that is trained on what the learned mask leaves of noise.
front_of_best-am = $(call front_end,$(learned_stages),$(BEST_FEATURE_OPTIONS))
best_decoding = --model $(WORK)/best-$(if $(REJECT),tuned,am).h5 $(language_or_trigram) \
  $(DECODE_OPTIONS)
$(call learn,multi.features.h5,\
  augment $(TRAIN_NOISES:%=--noise %) $(AUGMENT_OPTIONS) $(skip_bad) | $(front_of_best-am))
$(call model,best-am,$(BEST_TRAIN_OPTIONS) $(skip_bad),$(WORK)/multi.features.h5)
$(call made,$(WORK)/best-tuned.h5,$(WORK)/data/dev-conditions.h5,\
  $(front_of_best-am) | tune --model $(WORK)/best-am.h5 $(language_or_trigram) --reject $(REJECT))
$(call chain_system,offline,$(front_of_best-am) | decode $(best_decoding))

# The lips. They learn from a model with default features: what makes one robust blurs its times.
lips = featurize --kind lips $(LIP_OPTIONS)
watching = decode --model $(WORK)/vm.h5 $(language)
$(call learn,train.lips.h5,$(lips) --skip-bad $(LIP_COPIES:%=--copies %))
$(call made,$(WORK)/lips/%.h5,$(WORK)/data/%.h5,$(lips) --skip-bad)
$(call made,$(WORK)/data/dev-spoiled.h5,$(WORK)/dev.h5,spoil-video $(SPOIL_OPTIONS))
$(call learn,train.plain.h5,$(logmel) | featurize)
$(call model,aligner,$(skip_bad),$(WORK)/train.plain.h5)
$(call made,$(WORK)/train.aligned.h5,$(WORK)/train.plain.h5,align --model $(WORK)/aligner.h5 $(skip_bad))
$(call model,vm,--alignment $(WORK)/train.aligned.h5 $(VIDEO_TRAIN_OPTIONS),$(WORK)/train.lips.h5)
$(call made,$(WORK)/video/%.hyp.h5,$(WORK)/lips/%.h5,$(watching))
$(call bundle,video,$(lips) | $(watching))
$(call system,audio,$(AUDIO_STAGES),$(decoding))

# $(eval $(call fusion,NAME,FUSE OPTIONS,MODEL)) defines a system that fuses the two streams, and
# $(eval $(call adaptive,NAME,TRAIN-FUSION OPTIONS,MODEL)) one whose weight is learned. The audio's
# MODEL is by default am. Lips are slow to compute, so all systems share an archive of them.
# So is an encoder, whose systems start from $(WORK)/encoded and need no front end.
front_of_am = $(call front_end,$(AUDIO_STAGES))
encoded = $(filter encoder-am,$(1))
source_of = $(WORK)/$(if $(encoded),encoded,data)/$(2).h5
front_for = $(if $(encoded),,$(front_of_$(or $(1),am)) |)
two_streams = $(1) --model $(WORK)/$(or $(2),am).h5 --video-model $(WORK)/vm.h5 $(language)
fusing = $(call two_streams,fuse,$(2)) $(1) $(FUSE_OPTIONS)
fusion = $(call bundle,$(1),$(front_of_$(or $(3),am)) | $(call fusing,$(2),$(3)))$(call \
  made,$(WORK)/$(1)/%.hyp.h5,$(call source_of,$(3),%),\
  $(call front_for,$(3)) $(call fusing,$(2),$(3)) --video $(WORK)/lips/%.h5)
adaptive = $(call fusion,$(1),--policy $(WORK)/$(1)/policy.h5,$(3))$(call \
  made,$(WORK)/$(1)/policy.h5,$(call source_of,$(3),dev-conditions),\
  $(call front_for,$(3)) $(call two_streams,train-fusion,$(3)) $(2) \
  --video $(WORK)/lips/dev-conditions.h5 --spoiled-video $(WORK)/lips/dev-spoiled.h5)
$(call fusion,fixed,--weight 0.5)
$(call adaptive,adaptive,$(TRAIN_FUSION_OPTIONS))

ifneq ($(WITH_LIPS),)
# The lips make far louder noise bearable than `train` prepares for, so the copies are made here.
front_of_encoder-am = featurize --kind encoder $(ENCODER_OPTIONS)
listening = decode --model $(WORK)/encoder-am.h5 $(language) $(DECODE_OPTIONS)
$(call learn,encoder-am.h5,augment $(TRAIN_NOISES:%=--noise %) $(TRAIN_ROOMS:%=--room %) \
  $(ENCODER_AUGMENT_OPTIONS) $(skip_bad) | $(front_of_encoder-am) | \
  train-hmm $(LEXICON:%=--lexicon %) $(skip_bad))
$(call made,$(WORK)/encoded/%.h5,$(WORK)/data/%.h5,$(front_of_encoder-am))
$(call made,$(WORK)/best-audio/%.hyp.h5,$(WORK)/encoded/%.h5,$(listening))
$(call bundle,best-audio,$(front_of_encoder-am) | $(listening))
$(call adaptive,best,$(BEST_FUSION_OPTIONS),encoder-am)
else
bundled += best
$(call learn,best/system.h5,train $(LEXICON:%=--lexicon %) $(language) $(TRAIN_NOISES:%=--noise %) \
  $(TRAIN_ROOMS:%=--room %) $(skip_bad) $(TRAIN_SYSTEM_OPTIONS))
$(call decodes,best,decode --system $(WORK)/best/system.h5 $(if $(REJECT),,--no-reject))
$(WORK)/best/system.h5: | $(if $(filter offline,$(SYSTEMS)),,$(if $(strip $(offline_only)),best-notice))
best-notice:
	$(warning `best` is made by `asrkit train`, which does not take the value of \
	  $(strip $(offline_only)). The system `offline` does; `best` takes TRAIN_SYSTEM_OPTIONS.)
endif

# $(call score,OPTIONS): a command that scores the target's hypotheses, each named for its system.
hypotheses = $(filter %.hyp.h5,$^)
score = $(ASRKIT) $(or $(2),score) $(hypotheses) $(call expanded,$(1)) -o $@ \
  $(foreach path,$(hypotheses),--name $(notdir $(patsubst %/,%,$(dir $(path)))))

scoring := $(SYSTEMS:%=$(WORK)/%/test-conditions.hyp.h5) $(call settings,systems,$(SYSTEMS)) \
  $(call depends,scoring,$(SCORE_OPTIONS))
$(WORK)/results.txt $(WORK)/results.json: $(scoring)
	$(call score,$(SCORE_OPTIONS) $(if $(filter %.json,$@),--json))

denoiser = $(if $(filter learned offline,$(SYSTEMS)),$(WORK)/mask.h5)
denoiser += $(if $(filter paper,$(SYSTEMS)),$(WORK)/prior.h5)
denoiser += $(if $(filter vts,$(SYSTEMS)),$(WORK)/mixture-prior.h5)
reporting = $(SCORE_OPTIONS) $(denoiser:%=--part %)
$(WORK)/report.html: $(scoring) $(denoiser) $(WORK)/data/test-conditions.h5
	$(call score,$(reporting) --audio $(WORK)/data/test-conditions.h5,report)

all: $(WORK)/results.txt $(WORK)/results.json $(WORK)/report.html \
    $(patsubst %,$(WORK)/%/system.h5,$(filter $(bundled),$(SYSTEMS)))
	@for table in $(filter %.txt,$^); do echo && cat $$table; done
	@echo && echo The report is $(WORK)/report.html
