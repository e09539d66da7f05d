"""What a play left behind, and the questions that checks ask of it."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

# What reading a missing or malformed file raises. The task has then failed.
UNREADABLE = (OSError, ValueError, LookupError, SyntaxError, BadZipFile, sqlite3.Error)


def letters(text):
    return re.sub(r"[^a-z0-9]", "", text.lower())


def holds_whole(text, source):
    """Whether `text` has the lines of `source`, however marked up. Paging may split a few."""
    found, lines = letters(text), {letters(line) for line in source.splitlines()}
    return sum(line in found for line in lines) >= 0.98 * len(lines)


def _strings(elements):
    return ["".join(run.text or "" for run in item.iterfind(".//{*}t")) for item in elements]


@dataclass
class Outcome:
    root: Path
    answer: str
    # The text of every result that reached the model.
    seen: str

    def path(self, name):
        return self.root / "work" / name

    def text(self, name):
        return self.path(name).read_text()

    def says(self, *phrases):
        return all(phrase.lower() in self.answer.lower() for phrase in phrases)

    def names_exactly(self, pattern, expected):
        return set(re.findall(pattern, self.answer)) == set(expected)

    def gives(self, figures):
        """Whether each label has its figure on its line. The label "" is on every line."""
        lines = self.answer.replace(",", "").lower().splitlines()
        return all(
            any(
                abs(float(number) - figure) < 0.011
                for line in lines
                if label.lower() in line
                for number in re.findall(r"\d+(?:\.\d+)?", line)
            )
            for label, figure in figures.items()
        )

    def query(self, sql):
        with closing(sqlite3.connect(self.path("shop.db"))) as database:
            return database.execute(sql).fetchall()

    def paragraphs(self, name):
        with ZipFile(self.path(name)) as archive:
            document = ElementTree.fromstring(archive.read("word/document.xml"))
        return [text for text in _strings(document.iterfind(".//{*}p")) if text]

    def rows(self, name):
        """The rows of every sheet of a workbook. Numbers are rounded to cents."""
        with ZipFile(self.path(name)) as archive:
            parts = {
                part: ElementTree.fromstring(archive.read(part))
                for part in archive.namelist()
                if re.fullmatch(r"xl/(sharedStrings|worksheets/\w+)\.xml", part)
            }
        shared = _strings(parts.pop("xl/sharedStrings.xml", []))

        def value(cell):
            stored = cell.findtext("{*}v") or _strings([cell])[0]
            stored = shared[int(stored)] if cell.get("t") == "s" else stored
            return round(float(stored), 2) if re.fullmatch(r"\d+(\.\d+)?", stored) else stored

        rows = (row for sheet in parts.values() for row in sheet.iterfind(".//{*}row"))
        return [tuple(map(value, row)) for row in rows]
