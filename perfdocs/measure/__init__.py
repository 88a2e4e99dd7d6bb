"""From a run's steps to its window, figures, status and checks."""
