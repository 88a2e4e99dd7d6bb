"""Finding, opening and scanning logs, and joining their launches. Formats are in frameworks/."""
