# Compares settings on held-out training speakers; the test set is not read.
# FOLD, from 0 to 3, picks the quarter of the speakers that is held out.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../common.mk

AN4 = $(CORPORA)/an4
LEXICON = $(AN4)/etc/an4.dic
TRAIN_OPTIONS ?= --lda 40
IMPORTED = $(WORK)/an4
penalties = 20 32 45
spans = 0 1 2
SYSTEMS ?= $(penalties:%=baseline-penalty-%) $(penalties:%=paper-penalty-%) \
  $(spans:%=joint-span-%) $(spans:%=clip-span-%) paper-recursion no-quiet-margin
include $(rules)
include $(here)corpus.mk
include $(here)held_out.mk

restore = reconstruct --prior $(WORK)/prior.h5
$(foreach p,$(penalties),\
  $(eval $(call system,baseline-penalty-$(p),,$(decoding) --word-penalty $(p)))\
  $(eval $(call system,paper-penalty-$(p),$(paper_stages),$(decoding) --word-penalty $(p))))
$(foreach method,joint clip,$(foreach span,$(spans),\
  $(eval $(call system,$(method)-span-$(span),$(paper_stages) --method $(method) --span $(span),$(decoding)))))
$(eval $(call system,paper-recursion,estimate-noise --method paper | mask | $(restore),$(decoding)))
$(eval $(call system,no-quiet-margin,estimate-noise | mask --quiet-margin 1000 | $(restore),$(decoding)))
