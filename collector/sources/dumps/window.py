"""The part of a long text that is being read, and its place in the whole."""

import re
from collections.abc import Iterable

HEAD, TAIL = 1_000_000, 200
# Longer than anything that is searched for across two chunks.
_OVERLAP = 1000


class Window:
    def __init__(self, chunks: Iterable[str]) -> None:
        self._chunks = iter(chunks)
        self.text = ""
        # The two ends of all that has been read so far.
        self.head = self.tail = ""
        self.ended = False
        self.has_quoted_null = False
        self._lines_dropped = self._columns_dropped = 0

    def slide(self, start: int) -> None:
        """Drops the text before `start`, and reads on. What is kept at least doubles, so retries are few."""
        self._lines_dropped, self._columns_dropped = (number - 1 for number in self.place(start))
        parts = [self.text[start:]]
        wanted = len(parts[0])
        for chunk in self._chunks:
            parts.append(chunk)
            self.head += chunk[: HEAD - len(self.head)]
            self.tail = (self.tail + chunk[-TAIL:])[-TAIL:]
            if (wanted := wanted - len(chunk)) < 0:
                break
        else:
            self.ended = True
        self.text = "".join(parts)
        self.has_quoted_null = self.has_quoted_null or '"null"' in self.text

    def rest(self) -> str:
        while not self.ended:
            self.slide(0)
        return self.text

    def place(self, index: int) -> tuple[int, int]:
        """The line and column, in the whole text, of an index into `text`."""
        line_start = self.text.rfind("\n", 0, index) + 1
        column = index - line_start + (0 if line_start else self._columns_dropped)
        return self._lines_dropped + self.text.count("\n", 0, index) + 1, column + 1

    def line_of(self, pattern: re.Pattern[str]) -> int | None:
        """Reads on to the first match."""
        # A window that begins in the middle of a line must not pass for the start of one.
        while not (found := pattern.search(self.text, 1 if self._columns_dropped else 0)):
            if self.ended:
                return None
            self.slide(max(0, len(self.text) - _OVERLAP))
        return self.place(found.start())[0]
