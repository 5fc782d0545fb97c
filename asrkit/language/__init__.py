"""What may be said, and how: lexicons, grammars and n-grams."""
