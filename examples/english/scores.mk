# Three test sets, of which training heard no speaker. Only AN4 is fetched if it is absent.

COMMANDS = $(CORPORA)/commands/english/test
DIGITS = $(CORPORA)/fsdd/recordings
TEST_NOISES ?= $(wildcard $(CORPORA)/noise/test)
recognise = $(ASRKIT) decode --system $(SYSTEM) --no-reject
digit_words = zero one two three four five six seven eight nine

scores: $(WORK)/an4/train.h5 $(WORK)/an4/test.h5
	@ls $(COMMANDS) > $(WORK)/commands.txt
	$(ASRKIT) import --folders words $(COMMANDS) | \
	  $(ASRKIT) add-noise $(addprefix --noise ,$(TEST_NOISES)) --snr clean,5 | \
	  $(recognise) --grammar $(WORK)/commands.txt | $(ASRKIT) score
	@printf '%s\n' $(digit_words) > $(WORK)/digits.txt
	@ls $(DIGITS) | awk -F '[_.]' 'BEGIN { print "path,text,speaker"; split("$(digit_words)", w, " ") } \
	  NF == 4 && $$3 < 5 { print $$0 "," w[$$1 + 1] "," $$2 }' > $(WORK)/digits.csv
	$(ASRKIT) import $(WORK)/digits.csv --recordings $(DIGITS) | \
	  $(recognise) --grammar $(WORK)/digits.txt | $(ASRKIT) score
	$(ASRKIT) train-lm $(WORK)/an4/train.h5 -o $(WORK)/an4/lm.arpa
	$(recognise) $(WORK)/an4/test.h5 --lm $(WORK)/an4/lm.arpa --lexicon $(AN4)/etc/an4.dic | \
	  $(ASRKIT) score
