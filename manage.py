#!/usr/bin/env python
"""The same commands as `capiscope`, from a checkout."""

from dashboard.cli import main

if __name__ == "__main__":
    main()
