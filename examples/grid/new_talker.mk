# `make new-talker`: `train --from` adapts `best` to the first of OTHER_TALKERS. The clips are dealt
# into folds, and each fold is decoded by systems that were adapted to the other folds.
TALKER_FOLDS ?= 0 1 2 3 4
TALKER_SNRS ?= clean,10,0,-5,-10
talker = $(firstword $(talkers))
adapted = $(WORK)/new-talker

$(eval $(call noisy,$(WORK)/data/new-talker.h5,$(WORK)/$(talker).h5,$(NOISES),--snr $(TALKER_SNRS)))
$(adapted)/%.list: $(WORK)/$(talker).h5 $(call settings,folds,$(TALKER_FOLDS))
	@mkdir -p $(@D)
	awk 'NR % $(words $(TALKER_FOLDS)) == $* { print $$1 }' $(WORK)/grid/$(talker)/text > $@

# $(call adapting,NAME,TRAIN OPTIONS)
define adapting
$(foreach fold,$(TALKER_FOLDS),\
  $(call made,$(adapted)/$(1)-$(fold).h5,$(WORK)/$(talker).h5,subset --ids $(adapted)/$(fold).list \
    --invert | train - --from $(WORK)/best/system.h5 $(language) $(2))\
  $(call made,$(adapted)/$(1)-$(fold).hyp.h5,$(WORK)/data/new-talker.h5,\
    subset --ids $(adapted)/$(fold).list | decode --system $(adapted)/$(1)-$(fold).h5 --no-reject))
$(WORK)/$(1)/new-talker.hyp.h5: $(TALKER_FOLDS:%=$(adapted)/$(1)-%.hyp.h5)
	@mkdir -p $$(@D)
	$$(ASRKIT) merge $$^ -o $$@
endef
$(eval $(call adapting,adapted-audio,--no-lips))
$(eval $(call adapting,adapted))

$(WORK)/new-talker.txt: $(patsubst %,$(WORK)/%/new-talker.hyp.h5,best adapted-audio adapted)
	$(call score,--accuracy)

.PHONY: new-talker
new-talker: $(if $(talker),$(WORK)/new-talker.txt)
	@$(if $(talker),cat $<,echo 'There is no other talker. Set OTHER_TALKERS to a folder of clips.'; false)
