"""What every other package needs: findings, facts, catalogues, files and git."""
