"""From samples to features: mixing, spectra, noise tracking, masks and reconstruction."""
