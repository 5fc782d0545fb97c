# Parts the imported training speakers into train.h5 and test.h5.
# FOLD, from 0 to 3, picks the quarter of them that is held out.
FOLD ?= 0

$(WORK)/held-out: $(IMPORTED)/train.h5 $(call settings,fold,$(FOLD))
	cut -d' ' -f2 $(WORK)/an4/train/utt2spk | LC_ALL=C sort -u | awk '(NR - 1) % 4 == $(FOLD)' > $@

$(WORK)/train.h5: $(IMPORTED)/train.h5 $(WORK)/held-out
	$(ASRKIT) subset $< --speakers $(WORK)/held-out --invert -o $@

$(WORK)/test.h5: $(IMPORTED)/train.h5 $(WORK)/held-out
	$(ASRKIT) subset $< --speakers $(WORK)/held-out -o $@
