"""What any program needs: findings, files, YAML, secrets and git."""
