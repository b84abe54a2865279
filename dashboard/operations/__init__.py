"""What operators use: probes, metrics and logs."""
