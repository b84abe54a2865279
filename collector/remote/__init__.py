"""What commands ask of a running dashboard, over HTTP."""
