"""All that pages, JSON and metrics know. Each answer starts from a `Fleet`, which applies the scope."""
