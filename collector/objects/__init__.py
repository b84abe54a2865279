"""Wire JSON to small frozen records: the only code that knows API versions and providers."""
