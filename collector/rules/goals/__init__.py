"""Whether a cluster has met a goal, and what stands in its way."""
