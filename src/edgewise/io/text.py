"""Delimited text to a table of text cells, with each row's line number."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import polars as pl

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.io import layout
from edgewise.io.table import Table

_SAMPLE_LINES = 200
_MOST_TITLE_LINES = 12
# A cell of text takes 16 bytes, so the 0/1 columns of a table this wide are read as bytes.
_WIDE = 64
# Stands between cells once quotes are resolved.
_UNIT = "\x1f"

_TEXT = pl.col("text")


def _sample(lines: pl.DataFrame) -> list[str]:
    head = lines["text"].head(_SAMPLE_LINES)
    enough = (head.str.len_bytes().cum_sum() < 200_000).sum()
    return head.head(max(int(enough), _MOST_TITLE_LINES + 8)).to_list()


def _unquoted(lines: pl.DataFrame, separator: str, name: str, hashes_are_ids: bool) -> pl.DataFrame:
    """Whole records, which may span lines, with `_UNIT` between their cells."""
    start = 0

    def feed() -> Iterator[str]:
        nonlocal start
        for number, text in lines.iter_rows():
            if start or hashes_are_ids or not text.lstrip().startswith("#"):
                start = start or number
                yield (text.replace("\t", " ").strip() if separator == " " else text) + "\n"
        if start:
            raise csv.Error("a quote is never closed")

    def records() -> Iterator[tuple[int, str]]:
        nonlocal start
        for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            yield start, _UNIT.join(cells).replace("\n", "\r")
            start = 0

    try:
        rows = records()
        batches = iter(lambda: list(islice(rows, 100_000)), [])
        frames = [pl.DataFrame(batch, lines.schema, orient="row") for batch in batches]
    except csv.Error as error:
        raise EdgewiseError(f"{name}, line {start}: {error}. Check its quotes.") from None
    return pl.concat([lines.clear(), *frames])


def _hashes_are_ids(lines: pl.DataFrame, separator: str, width: int, name: str) -> bool:
    """Whether lines such as `#python,#java` are rows about hashtags, and not comments."""
    tagged = lines.filter(_TEXT.str.contains(r"^#[^\s#]"))
    rows = [text for text in _sample(tagged) if len(layout.split(text, separator)) == width]
    if not rows:
        return False
    elsewhere = lines["text"].str.contains(f"[{separator}]" + r"\s*#[^\s#]").any()
    if elsewhere or 2 * tagged.height > lines.height:
        return True
    if not layout.names_columns(layout.split(rows[0], separator), layout.ID_NAMES):
        notice(
            f"{name}: took {counted(len(rows), 'line')} such as {examples(rows[:1])} as comments. "
            "To read an id that starts with #, put it in quotes."
        )
    return False


def _records(text: str, name: str, expected: Collection[str]) -> tuple[pl.DataFrame, str, str, int]:
    """The lines that hold cells; the file's separator; the records' separator; their width."""
    lines = pl.Series("text", [text]).str.split("\n").explode().to_frame()
    lines = lines.with_row_index("line", offset=1)
    filled = lines.filter(_TEXT.str.contains(r"[^\s,;|]"))
    # A leading % marks the preamble of KONECT and Matrix Market lists.
    preamble = _TEXT.str.contains(r"^\s*(#|%[\s%]|\"?sep=.\"?$)").cum_min()
    content = filled.filter(~preamble & ~_TEXT.str.contains(r"^\s*#"))
    if content.is_empty():
        content = filled.filter(_TEXT.str.contains(r"^#[^\s#].*[,;\t]"))
    if content.is_empty():
        raise EdgewiseError(f"{name} is empty: it has no rows.")
    separator, width = layout.find_separator(_sample(content))

    hashes_are_ids = "#" in text and _hashes_are_ids(filled, separator, width, name)
    start, commented_header = content["line"][0], lines.clear()
    if hashes_are_ids:
        lines = lines.filter(~_TEXT.str.contains(r"^\s*#([\s#]|$)"))
    else:
        above = filled.filter(pl.col("line") < start).tail(1)
        above = above.with_columns(_TEXT.str.strip_chars_start("#% "))
        names, first = (layout.split("".join(f["text"][:1]), separator) for f in (above, content))
        if (
            len(names) == width
            and layout.names_columns(names, expected)
            and not layout.names_columns(first, expected)
        ):
            commented_header = above
        lines = lines.filter(pl.col("line") >= start)
    lines = pl.concat([commented_header, lines])

    between = separator
    if '"' in text:
        lines, between = _unquoted(lines, separator, name, hashes_are_ids), _UNIT
    elif not hashes_are_ids:
        lines = lines.filter(~_TEXT.str.contains(r"^\s*#"))
    if between == " ":
        lines = lines.with_columns(_TEXT.str.strip_chars().str.replace_all(r"[ \t]{2,}|\t", " "))
    else:
        pad = " " if between == "\t" else " \t"
        if any(character in text for character in pad):
            around = f"[{pad}]+[{between}][{pad}]*|[{between}][{pad}]+"
            lines = lines.with_columns(_TEXT.str.replace_all(around, between).str.strip_chars(pad))
    return lines.filter(_TEXT.str.contains(rf"[^\s{between}]")), separator, between, width


def _could_be_titles(above: list[list[str]], rest: list[list[str]], width: int) -> bool:
    """False for rows of data, below which a later row merely mentions a column's name."""
    full = [row for row in above if sum(map(bool, row)) >= width]
    cells = Counter(cell for row in above + rest for cell in row if cell)
    return not any(cells[cell] > 1 or row[0].isdecimal() for row in full for cell in row)


def _find_start(
    rows: list[list[str]], width: int, header: bool | None, expected: Collection[str]
) -> tuple[int, bool | None]:
    """How many title lines come first, and whether a header follows them."""
    if width == 1 and header is None and layout.names_columns(rows[0], expected):
        return 0, True
    filled = [sum(map(bool, row)) for row in rows]
    for index, row in enumerate(rows[:_MOST_TITLE_LINES]):
        if (
            header is not False
            and 2 * filled[index] > width - 1
            and len(row) >= width - 1
            and filled[index] > 1
            and layout.names_columns(row, expected)
            and _could_be_titles(rows[:index], rows[index:], width)
        ):
            return index, True
    titles = 0
    while titles < min(len(rows) - 1, _MOST_TITLE_LINES) and width > 1 and filled[titles] == 1:
        titles += 1
    # Without a header, a short first line may be a damaged row, which must not vanish.
    if titles and (header or layout.looks_like_header(rows[titles], rows[titles + 1 :])):
        return (titles, True) if header is not False else (0, False)
    return 0, layout.looks_like_header(rows[0], rows[1:]) if header is None else header


def _cells(body: pl.Series, between: str, names: list[str]) -> pl.DataFrame:
    schema: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
    if len(names) > _WIDE and len(body):
        sample = [text.split(between) for text in body.head(20)]
        flags = [set(column) <= {"0", "1"} for column in zip(*sample, strict=False)]
        # The widest run of them that a pattern confirms on every line.
        runs = "".join("01"[flag] for flag in [False, *flags[1:]])
        longest = max(runs.split("0"), key=len)
        first, cell = runs.find(longest), f"[^{between}]*[{between}]"
        pattern = f"^(?:{cell}){{{first}}}(?:[01][{between}])*[01]"
        leading = body.str.extract(f"^((?:{cell}){{{first}}})").str.len_bytes()
        covered = body.str.extract(f"({pattern})(?:[{between}]|$)").str.len_bytes() - leading
        count = (int(covered.fill_null(0).min() or 0) + 1) // 2  # type: ignore[arg-type]
        schema |= dict.fromkeys(names[first : first + count], pl.UInt8)
    padding = between * (len(names) - 1)  # Polars takes the width from the first line.
    data = f"{padding}\n{body.str.join(chr(10)).item()}".encode()
    frame = pl.read_csv(
        data,
        separator=between,
        has_header=False,
        schema=schema,
        quote_char=None,
        truncate_ragged_lines=True,
    )
    return frame[1 : len(body) + 1]


def _column_names(first: list[str], name: str) -> list[str]:
    names = [cell.replace("\r", " ") or f"column {index + 1}" for index, cell in enumerate(first)]
    repeated = [column for column, count in Counter(names).items() if count > 1]
    if repeated:
        raise EdgewiseError(
            f"{name} has two columns named {repeated[0]!r}. Rename one, or pass --no-header if "
            "the first row is data."
        )
    return names


def parse(
    text: str, name: str, header: bool | None, expected: Collection[str], ids: Collection[str] = ()
) -> Table:
    """A row with an `expected` name is the header. Else a first row with one of `ids` is data."""
    if "\0" in text or _UNIT in text:
        raise EdgewiseError(
            f"{name} is not a text table. If it was saved as Unicode text, pass --encoding utf-16."
        )
    records, separator, between, width = _records(text, name, expected)
    rows = [record.split(between) for record in _sample(records)]
    if not rows:
        raise EdgewiseError(f"{name} is empty: it has no rows.")
    used = Counter(len(between.join(row).rstrip(between).split(between)) for row in rows)
    width = min(width, max(used))
    if header is None and not layout.names_columns(rows[0], expected):
        header = False if any(cell in ids for cell in rows[0]) else None
    titles, has_header = _find_start(rows, width, header, expected)
    if has_header is None:
        raise layout.header_in_doubt(name, records["line"][titles], rows[titles])
    if titles:
        above = counted(titles, "line")
        notice(f"{name}: skipped {above} above the header, from {examples(rows[0][:1])}.")

    first, body = rows[titles], records[titles + has_header :]
    counts = body["text"].str.strip_chars_end(between).str.count_matches(between, literal=True) + 1
    if has_header:
        width = len(between.join(first).rstrip(between).split(between))
        # R's write.table leaves the row names' column out of the header.
        if len(body) and width == len(first) and (counts == width + 1).all():
            raise EdgewiseError(
                f"{name}, line {body['line'][0]}: every row has {width + 1} cells, but the header "
                f"has {width} names. Name the extra column, or put cells that hold "
                f"{separator!r} in quotes."
            )
        names = _column_names(first[:width], name)
        again = body["text"] == records["text"][titles]
        if again.any():
            line = body.filter(again)["line"][0]
            notice(f"{name}: skipped the header where it comes again, on line {line}.")
            body, counts = body.filter(~again), counts.filter(~again)
    else:
        names = [str(index + 1) for index in range(width)]
    if (counts > width).any():
        row = (counts > width).arg_true()[0]
        raise EdgewiseError(
            f"{name}, line {body['line'][row]}: there are {counts[row]} cells, but the table has "
            f"{counted(width, 'column')}. Put a cell that holds {separator!r} in quotes."
        )
    short = body["text"].str.count_matches(between, literal=True) + 1 < width
    if short.any():
        notice(
            f"{name}: {counted(int(short.sum()), 'row')} stop short, from line "
            f"{body.filter(short)['line'][0]}. Their last cells are taken as empty."
        )
    frame = _cells(body["text"], between, names)
    if between == _UNIT and body["text"].str.contains("\r", literal=True).any():
        frame = frame.with_columns(pl.col(pl.String).str.replace_all("\r", "\n", literal=True))
    return Table(frame, name, has_header, body["line"].to_numpy(), separator)
