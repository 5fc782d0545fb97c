"""What the stages do to utterances, whether they come from an archive or straight from files."""
