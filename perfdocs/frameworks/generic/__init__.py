"""Any trainer: tables of steps, and any command."""
