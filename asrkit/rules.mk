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
BEST_TRAIN_OPTIONS ?= $(if $(LEXICON),--units triphone) --lda 40 --sat --gaussians 8 --network
BEST_FUSION_OPTIONS ?= --caution 0.05

# make 3.81 has no .SHELLFLAGS.
SHELL := /usr/bin/env bash -o pipefail
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SUFFIXES:
.DEFAULT_GOAL := all
.PHONY: all

# A stamp is an empty file with a checksum in its name: when the checksum changes, the stamp is
# missing, and what depends on it is made again. The empty rule keeps make from thinking it
# an intermediate file.
stamp = $(eval $(WORK)/stamps/$(1).$(2):)$(WORK)/stamps/$(1).$(2)
checksum = $(firstword $(shell { $(1); } 2>/dev/null | cksum))

$(WORK)/stamps/%:
	@mkdir -p $(@D) && rm -f $(basename $@).* && touch $@

# $(call settings,NAME,TEXT): a prerequisite that changes with TEXT.
quoted = '$(subst ','\'',$(strip $(subst $(WORK)/,,$(1))))'
settings = $(call stamp,$(1),$(call checksum,echo $(call quoted,$(2))))

# $(call contents,NAME,PATHS): one that changes when a file under PATHS is added, removed or
# modified, even if its date goes back.
describe := $(if $(shell stat -c %s . 2>/dev/null),stat -Lc '%n %s %y',stat -Lf '%N %z %Fm')
described = $(call stamp,$(1),$(call checksum,export TZ=UTC0 LC_ALL=C; $(2)))
listing = (cd $(1) && find -L . -type f ! -path '*/.*' -exec $(describe) {} + | sort) || \
  $(describe) $(1) | cut -d' ' -f2-;
contents = $(call described,$(1),$(foreach path,$(2),$(call listing,$(path))) :)

# $(call depends,NAME,OPTIONS): prerequisites for some options and for the files that they name.
named = $(filter-out | -%,$(subst .py:,.py ,$(subst =, ,$(1))))
files_among = $(shell for word in $(foreach word,$(1),$(call quoted,$(word))); do \
  test -f "$$word" && echo "$$word"; done)
depends = $(call settings,$(1),$(2)) $(filter $(WORK)/%,$(call named,$(2))) \
  $(call contents,files-of-$(1),$(call files_among,$(filter-out $(WORK)/%,$(call named,$(2)))))

# $(call imported,NAME,SOURCE): one that changes with any file that `import` would read.
imported = $(if $(filter %.h5,$(2)),$(call contents,$(1),$(2)),$(call described,$(1),\
  $(ASRKIT) import $(2) $(IMPORT_OPTIONS) --list-files | tr '\n' '\0' | xargs -0 $(describe)))

# A recipe that sets no TRAIN, DEV or TEST gives its own rule for the archive.
define import_rule
$(WORK)/$(1).h5: $(call imported,$(1),$(2)) $(call settings,import-$(1),$(IMPORT_OPTIONS))
	$$(ASRKIT) $(if $(filter %.h5,$(2)),subset $(2),import $(2) $$(IMPORT_OPTIONS)) -o $$@
endef
$(if $(TRAIN),$(eval $(call import_rule,train,$(TRAIN))))
$(if $(DEV),$(eval $(call import_rule,dev,$(DEV))))
$(if $(TEST),$(eval $(call import_rule,test,$(TEST))))

# $(call noise_files,NAME,NOISES): prerequisites for some noises.
noise_files = $(filter $(WORK)/%,$(2)) \
  $(call contents,noises-$(1),$(filter-out white pink $(WORK)/%,$(2)))

# $(eval $(call noisy,TARGET,SOURCE,NOISES,OPTIONS)) adds noise to an archive.
define noisy
$(1): $(2) $(call settings,mixing-$(basename $(notdir $(1))),$(3) $(4)) \
    $(call noise_files,$(basename $(notdir $(1))),$(3))
	$$(ASRKIT) add-noise $$< $(addprefix --noise ,$(3)) $(4) -o $$@
endef
test_mixing = --snr $(SNRS) $(ADD_NOISE_OPTIONS)
dev_mixing = --snr $(DEV_SNRS) --seed 1
$(eval $(call noisy,$(WORK)/data/test-conditions.h5,$(WORK)/test.h5,$(NOISES),$(test_mixing)))
$(eval $(call noisy,$(WORK)/data/dev-conditions.h5,$(WORK)/dev.h5,$(DEV_NOISES),$(dev_mixing)))

spectrum_stamp := $(call settings,spectrum,$(SPECTRUM_OPTIONS))
feature_stamp := $(call settings,features,$(FEATURE_OPTIONS))

.PRECIOUS: $(WORK)/logmel/%.h5
$(WORK)/logmel/%.h5: $(WORK)/data/%.h5 $(spectrum_stamp)
	$(ASRKIT) featurize $< --kind logmel $(SPECTRUM_OPTIONS) -o $@

$(WORK)/train.logmel.h5: $(WORK)/train.h5 $(spectrum_stamp)
	$(ASRKIT) featurize $< --kind logmel $(SPECTRUM_OPTIONS) -o $@

$(WORK)/train.features.h5: $(WORK)/train.logmel.h5 $(feature_stamp)
	$(ASRKIT) featurize $< $(FEATURE_OPTIONS) -o $@

# One utterance, to show `bundle` a system's front end.
$(WORK)/sample.h5: $(WORK)/train.logmel.h5
	$(ASRKIT) subset $< --first 1 -o $@

$(WORK)/prior.h5: $(WORK)/train.logmel.h5
	$(ASRKIT) train-prior $< --gaussians 0 -o $@

$(WORK)/mixture-prior.h5: $(WORK)/train.logmel.h5
	$(ASRKIT) train-prior $< -o $@

# $(eval $(call mask_network,NAME,NOISES)) trains $(WORK)/NAME.h5.
define mask_network
$(WORK)/$(1).h5: $(WORK)/train.h5 $(spectrum_stamp) $(call noise_files,$(1),$(2)) \
    $(call settings,network-$(1),$(2) $(TRAIN_MASK_OPTIONS))
	$$(ASRKIT) featurize $$< --kind logmel $$(SPECTRUM_OPTIONS) --keep audio | \
	  $$(ASRKIT) train-mask $(addprefix --noise ,$(2)) $$(TRAIN_MASK_OPTIONS) -o $$@
endef
$(eval $(call mask_network,mask,$(TRAIN_NOISES)))

$(WORK)/lm.arpa: $(WORK)/train.h5 $(call settings,lm,$(LM_OPTIONS))
	$(ASRKIT) train-lm $< $(LM_OPTIONS) -o $@

# $(eval $(call model,NAME,OPTIONS,FEATURES)) trains $(WORK)/NAME.h5, by default on the audio.
define model
$(WORK)/$(1).h5: $(or $(3),$(WORK)/train.features.h5) $(call depends,model-$(1),$(LEXICON) $(2))
	$$(ASRKIT) train-hmm $$< $(addprefix --lexicon ,$(LEXICON)) $(2) -o $$@
endef

# $(eval $(call system,NAME,STAGES,DECODE OPTIONS,FEATURE OPTIONS)) decodes any $(WORK)/data/SET.h5
# into $(WORK)/NAME/SET.hyp.h5. STAGES, joined by |, enhance the log-mel and may be empty.
front_end = $(if $(strip $(1)),$(1) |) featurize $(or $(2),$(FEATURE_OPTIONS))
chain = $(call front_end,$(1),$(3)) | decode $(2)
piped = $(ASRKIT) $(subst |,| $(ASRKIT),$(strip $(1)))
define bundle
bundled += $(1)
$(WORK)/$(1)/system.h5: $(WORK)/sample.h5 $(call depends,bundle-$(1),$(call chain,$(2),$(3),$(4)))
	< $$< $(call piped,$(call front_end,$(2),$(4))) | \
	  $$(ASRKIT) bundle --like - $(addprefix --part ,$(filter %.h5,$(call named,$(2)))) $(3) -o $$@
endef
define system
$(WORK)/$(1)/%.hyp.h5: $(WORK)/logmel/%.h5 $(call depends,system-$(1),$(call chain,$(2),$(3),$(4)))
	< $$< $(call piped,$(call chain,$(2),$(3),$(4))) -o $$@
.PRECIOUS: $(WORK)/$(1)/%.hyp.h5
$(if $(filter oracle --function%,$(2)),,$(call bundle,$(1),$(2),$(3),$(4)))
endef

language = $(addprefix --grammar ,$(GRAMMAR)) $(addprefix --lm ,$(LM))
decoding = --model $(WORK)/am.h5 $(language) $(DECODE_OPTIONS)
paper_stages = estimate-noise $(ESTIMATE_NOISE_OPTIONS) | mask $(MASK_OPTIONS) | \
  reconstruct --prior $(WORK)/prior.h5 $(RECONSTRUCT_OPTIONS)
vts_stages = reconstruct --prior $(WORK)/mixture-prior.h5
learned_stages = mask --model $(WORK)/mask.h5 | reconstruct

skip_bad = $(filter --skip-bad,$(TRAIN_OPTIONS))
$(eval $(call model,am,$(TRAIN_OPTIONS)))
$(eval $(call system,baseline,,$(decoding)))
$(eval $(call system,paper,$(paper_stages),$(decoding)))

# The best that clean training speech alone gives, with and without a front end.
language_or_trigram = $(or $(strip $(language)),--lm $(WORK)/lm.arpa)
best_language = $(language_or_trigram) $(DECODE_OPTIONS)
adapted_decoding = --model $(WORK)/adapted-am.h5 $(best_language)
$(eval $(call model,adapted-am,$(ADAPTED_TRAIN_OPTIONS) $(skip_bad)))
$(eval $(call system,adapted,,$(adapted_decoding)))
$(eval $(call system,vts,$(vts_stages),$(adapted_decoding)))
$(eval $(call system,learned,$(learned_stages),$(adapted_decoding)))

# The best system: a recogniser that is trained on what the learned mask leaves of varied noise.
multi = augment $(addprefix --noise ,$(TRAIN_NOISES)) $(AUGMENT_OPTIONS) $(skip_bad) | \
  $(if $(SPECTRUM_OPTIONS),featurize --kind logmel $(SPECTRUM_OPTIONS) |) \
  $(call front_end,$(learned_stages),$(BEST_FEATURE_OPTIONS))
$(WORK)/multi.features.h5: $(WORK)/train.h5 $(call depends,multi,$(multi))
	< $< $(call piped,$(multi)) -o $@

best_decoding = --model $(WORK)/best-$(if $(REJECT),tuned,am).h5 $(best_language)
$(eval $(call model,best-am,$(BEST_TRAIN_OPTIONS) $(skip_bad),$(WORK)/multi.features.h5))
tuning = --model $(WORK)/best-am.h5 $(language_or_trigram) --reject $(REJECT)
$(WORK)/best-tuned.h5: $(WORK)/features/best-am/dev-conditions.h5 $(call depends,tuning,$(tuning))
	$(ASRKIT) tune $< $(tuning) -o $@
$(eval $(call system,best$(if $(WITH_LIPS),-audio),$(learned_stages),$(best_decoding),$(BEST_FEATURE_OPTIONS)))

# The audio-visual systems. An utterance whose video has gone is still answered from its sound.
lips = $(ASRKIT) featurize $< --kind lips $(LIP_OPTIONS) --skip-bad -o $@
lip_stamp := $(call settings,lips,$(LIP_OPTIONS))
.PRECIOUS: $(WORK)/lips/%.h5 $(WORK)/audio/%.hyp.h5 $(WORK)/video/%.hyp.h5

$(WORK)/train.lips.h5: $(WORK)/train.h5 $(lip_stamp) $(call settings,lip-copies,$(LIP_COPIES))
	$(lips) $(addprefix --copies ,$(LIP_COPIES))

$(WORK)/lips/%.h5: $(WORK)/data/%.h5 $(lip_stamp)
	$(lips)

# $(eval $(call listening,MODEL,STAGES,FEATURE OPTIONS)) makes $(WORK)/features/MODEL/SET.h5.
define listening
stages_of_$(1) := $(2)
features_of_$(1) := $(3)
$(WORK)/features/$(1)/%.h5: $(WORK)/logmel/%.h5 \
    $(call depends,features-$(1),$(call front_end,$(2),$(3)))
	< $$< $(call piped,$(call front_end,$(2),$(3))) -o $$@
.PRECIOUS: $(WORK)/features/$(1)/%.h5
endef
$(eval $(call listening,am,$(AUDIO_STAGES)))
$(eval $(call listening,best-am,$(learned_stages),$(BEST_FEATURE_OPTIONS)))

$(WORK)/audio/%.hyp.h5: $(WORK)/features/am/%.h5 $(call depends,system-audio,$(decoding))
	$(ASRKIT) decode $< $(decoding) -o $@
$(eval $(call bundle,audio,$(AUDIO_STAGES),$(decoding)))

# The lips learn from a model with default features: what makes one robust also blurs its times.
$(WORK)/train.plain.h5: $(WORK)/train.logmel.h5
	$(ASRKIT) featurize $< -o $@

$(eval $(call model,aligner,$(skip_bad),$(WORK)/train.plain.h5))
$(WORK)/train.aligned.h5: $(WORK)/train.plain.h5 $(WORK)/aligner.h5
	$(ASRKIT) align $< --model $(WORK)/aligner.h5 $(skip_bad) -o $@

watching = --model $(WORK)/vm.h5 $(addprefix --grammar ,$(GRAMMAR))
$(WORK)/video/%.hyp.h5: $(WORK)/lips/%.h5 $(call depends,system-video,$(watching))
	$(ASRKIT) decode $< $(watching) -o $@
bundled += video
$(WORK)/video/system.h5: $(call depends,system-video,$(watching))
	$(ASRKIT) bundle $(watching) -o $@

both_models = --model $(WORK)/$(or $(1),am).h5 --video-model $(WORK)/vm.h5 \
  $(addprefix --grammar ,$(GRAMMAR))

# $(eval $(call fusion,NAME,FUSE OPTIONS,MODEL)) defines a system that fuses the two streams.
# The audio's MODEL is by default am.
define fusion
$(WORK)/$(1)/%.hyp.h5: $(WORK)/features/$(or $(3),am)/%.h5 $(WORK)/lips/%.h5 \
    $(call depends,system-$(1),$(call both_models,$(3)) $(2) $(FUSE_OPTIONS))
	$$(ASRKIT) fuse $$< --video $$(word 2,$$^) $(call both_models,$(3)) $(2) $(FUSE_OPTIONS) -o $$@
.PRECIOUS: $(WORK)/$(1)/%.hyp.h5
$(call bundle,$(1),$(stages_of_$(or $(3),am)),$(call both_models,$(3)) $(2) \
  $(filter-out --timing,$(FUSE_OPTIONS)),$(features_of_$(or $(3),am)))
endef

# $(eval $(call adaptive,NAME,TRAIN-FUSION OPTIONS,MODEL)) defines one whose weight is learned.
define adaptive
$(WORK)/$(1)/policy.h5: $(WORK)/features/$(or $(3),am)/dev-conditions.h5 \
    $(WORK)/lips/dev-conditions.h5 $(call depends,policy-$(1),$(call both_models,$(3)) $(2))
	$$(ASRKIT) train-fusion $$< --video $$(word 2,$$^) $(call both_models,$(3)) $(2) -o $$@
$(call fusion,$(1),--policy $(WORK)/$(1)/policy.h5,$(3))
endef

video_training = --alignment $(WORK)/train.aligned.h5 $(VIDEO_TRAIN_OPTIONS)
$(eval $(call model,vm,$(video_training),$(WORK)/train.lips.h5))
$(eval $(call fusion,fixed,--weight 0.5))
$(eval $(call adaptive,adaptive,$(TRAIN_FUSION_OPTIONS)))
$(if $(WITH_LIPS),$(eval $(call adaptive,best,$(BEST_FUSION_OPTIONS),best-am)))

# $(call score,OPTIONS): a command that scores the target's hypotheses, each named for its system.
hypotheses = $(filter %.hyp.h5,$^)
score = $(ASRKIT) $(or $(2),score) $(hypotheses) $(1) -o $@ \
  $(foreach path,$(hypotheses),--name $(notdir $(patsubst %/,%,$(dir $(path)))))

scoring := $(call settings,systems,$(SYSTEMS)) $(call depends,scoring,$(SCORE_OPTIONS))
$(WORK)/results.txt $(WORK)/results.json: $(SYSTEMS:%=$(WORK)/%/test-conditions.hyp.h5) $(scoring)
	$(call score,$(SCORE_OPTIONS) $(if $(filter %.json,$@),--json))

denoiser = $(if $(filter learned best best-audio,$(SYSTEMS)),$(WORK)/mask.h5)
reporting = $(filter-out --accuracy,$(SCORE_OPTIONS)) $(addprefix --mask-model ,$(denoiser))
$(WORK)/report.html: $(SYSTEMS:%=$(WORK)/%/test-conditions.hyp.h5) $(denoiser) \
    $(WORK)/data/test-conditions.h5 $(scoring)
	$(call score,$(reporting) --audio $(WORK)/data/test-conditions.h5,report)

all: $(WORK)/results.txt $(WORK)/results.json $(WORK)/report.html \
    $(patsubst %,$(WORK)/%/system.h5,$(filter $(bundled),$(SYSTEMS)))
	@for table in $(filter %.txt,$^); do echo && cat $$table; done
	@echo && echo The report is $(WORK)/report.html
