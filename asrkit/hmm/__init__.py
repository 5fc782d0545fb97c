"""Hidden Markov models with Gaussian mixtures: lexicons, grammars, graphs, search and training."""
