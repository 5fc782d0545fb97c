"""Getting recordings and transcripts in and out."""
