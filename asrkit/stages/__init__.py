"""A module for each command that turns utterances into utterances. `common` has what they share."""
