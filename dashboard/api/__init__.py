"""The JSON and CSV routes under /api/v1/."""
