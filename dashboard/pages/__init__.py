"""The HTML pages: views, and what turns reports into words and pictures."""
