"""What runs a job: this machine, or Slurm."""
