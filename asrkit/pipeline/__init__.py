"""How stages are described, chained and run. Nothing here knows of the command line."""
