"""One module for each trainer: a recipe in, that trainer's command line out."""
