"""From pictures to features: finding and following the mouth, and describing the lips."""
