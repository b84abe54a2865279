"""Where objects come from: API servers, dumps and the demo fleet."""
