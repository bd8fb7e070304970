"""Files that were joined, typed by hand or written by Spark read as a clean file does, or stop and name the way out."""

from pathlib import Path

import pytest

import reducer
from tests.support.tabular import csv_rows, csv_text, put, records_in, reduced, refusal, through

ROWS = [["id", "text", "score"], *([n, f'say "{n}", twice' if n % 3 else f"word{n}", n + 0.5] for n in range(12))]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
HEADER, *LINES = csv_text(ROWS, "~", lineterminator="\n").splitlines(keepends=True)
TABLE = HEADER + "".join(LINES)


def joined(again, first=HEADER):
    return first + "".join(LINES[:5]) + again + "".join(LINES[5:])


AS_SAVED = {
    "cat": joined(HEADER),
    "cat of Excel's files": joined(f"\ufeffsep=~\n{HEADER}", f"\ufeffsep=~\n{HEADER}"),
    "cat under titles": joined(f"Export~~\n\n{HEADER}", f"Export~~\n\n{HEADER}"),
    "cat of another spelling": joined('"ID"~"Text"~"Score"\r\n'),
    "a space after separators": TABLE.replace("~", "~ "),
    "a space after separators, but not before quoted cells": TABLE.replace("~", "~ ").replace('~ "', '~"'),
    "columns lined up": TABLE.replace("~", "~   "),
    "a separator after rows": TABLE.replace("\n", "~\n"),
    "a separator after rows but the header": HEADER + "".join(LINES).replace("\n", "~\n"),
    "a spreadsheet's unused columns": TABLE.replace("\n", "~~~\r\n"),
    "all at once": joined(HEADER).replace("\n", "~\n").replace("~", "~ ").replace("\n", "\n\n"),
}


@pytest.mark.parametrize("form", AS_SAVED)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_each_form_gives_the_rows_of_the_clean_file(form, delimiter):
    source = put("in.csv", AS_SAVED[form].replace("~", delimiter))
    assert through(source, "parquet") == through(reduced(source, "csv")) == RECORDS
    clean = put("clean.csv", TABLE.replace("~", ","))
    other = "jsonl" if delimiter == "\t" else "tsv"  # In its own format a record is copied as it stands.
    assert through(source, other, rows=4) == through(clean, other, rows=4)


def test_a_header_is_passed_over_far_into_a_file():
    part = "k,t\n" + f"1,{'x' * 60}\n" * 9000
    assert reducer.stream(put("in.csv", part * 3), "out.csv", rows=1).rows_in == 27_000


@pytest.mark.parametrize(
    "text",
    [
        "word\na\nword\nb\n",
        "left,right\nleft,left\nleft,right\nright,right\nright,left\n",
        "0,1\n5,6\n0,1\n",
        "id,token\n1, the\n2, a\n",
        "id, token\n1, the\n2,a\n",
        "a,b,\n" + "x,y,\n" * 99 + "x,y,note\n",
        "a\tb\nx\t5\nb\t6\n",
    ],
)
def test_what_only_resembles_those_forms_keeps_every_cell(text):
    rows = csv_rows(text, "\t" if "\t" in text else ",")
    assert csv_rows(Path(reduced(put("in.csv", text), "tsv")).read_text(), "\t") == rows


def test_a_late_value_in_an_unnamed_column_is_never_lost():
    source = put("in.csv", "a,b,\n" + "some,words,\n" * 9000 + "x,y,note\nu,v,\n")
    assert refusal(source).startswith("in.csv, line 9002: the row has a value in a column that has no name")


def test_joined_files_whose_columns_are_in_another_order_are_refused():
    assert refusal(put("in.csv", "text,label\nhi,a\nlabel,text\nb,ho\n")).startswith("in.csv, line 3: this row is the")


@pytest.mark.parametrize("delimiter", "\t|;,")
@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_two_stray_quotation_marks_never_merge_rows(delimiter, on_error):
    rows = [{"id": n, "text": f"sentence {n}", "label": "a"} for n in range(9000)]
    rows[8000]["text"], rows[8040]["text"] = '"We will not.', 'That is all."'
    lines = [delimiter.join(map(str, row)) for row in (rows[0], *(row.values() for row in rows))]
    source = put("in.csv", "\n".join(lines))
    message = refusal(source, rows=1, on_error=on_error)
    assert message.startswith("in.csv, line 8002: ") and "--no-quotes" in message and "--escape '\"'" in message
    assert through(source, no_quotes=True) == rows
    assert len(through(source, escape='"')) == 8960


@pytest.mark.parametrize("earlier", ['"say ""hi"""', '"two\nlines"', '"a\tb"'])
def test_a_file_that_has_shown_its_quoting_is_believed(earlier):
    source = put("in.tsv", f"id\tcode\n1\t{earlier}\n" + "2\tx\n" * 5 + '3\t"if x:\n\tpass"\n')
    assert through(source)[-1] == {"id": 3, "code": "if x:\n\tpass"}


@pytest.mark.parametrize("text", ['Define "x", briefly', 'ends in "', '5", or more', '"', 'a "b"\nc\\ d\\'])
@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_sparks_escapes_are_named_and_then_read(text, on_error):
    cell = text.replace("\\", "\\\\").replace('"', '\\"')
    source = put("in.csv", f'id,prompt\n1,C:\\dir\\\n2,"{cell}"\n3,plain\n')
    message = refusal(source, on_error=on_error)
    assert "line 3" in message and "--escape '\\'" in message and "--on-error" not in message
    assert [row["prompt"] for row in through(source, escape="\\")] == ["C:\\dir\\", text, "plain"]
    assert Path(reduced(source, "csv", escape="\\")).read_bytes() == Path(source).read_bytes()


@pytest.mark.parametrize(
    "above, note",
    [
        ("Quarterly export\n\n", "'Quarterly export' was passed over as a title; the table starts on line 3."),
        ("# one\n# two\n", "'# one' and 1 more row were passed over as a title; the table starts on line 3."),
    ],
)
def test_the_summary_says_that_a_title_was_passed_over(above, note):
    manifest = reducer.stream(put("in.csv", above + "text,label\nhi,a\n"), "out.jsonl")
    assert manifest.notes == [f"in.csv: {note}"] and records_in("out.jsonl") == [{"text": "hi", "label": "a"}]


@pytest.mark.parametrize("above", ["name,note\n\n", "text\n\n", "film genres\n"])
@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_what_may_be_the_header_is_never_passed_over(above, on_error):
    source = put("in.csv", above + "war,epic,drama\nnoir,crime,drama\nsea,war,farce\n")
    assert "may be a title or the header" in refusal(source, on_error=on_error)


def test_a_title_as_wide_as_the_table_is_passed_over_only_if_it_cannot_be_the_header():
    assert through(put("in.csv", "Quarterly export, 2024\n\nk,t\n1,a\n2,b\n"))[0] == {"k": 1, "t": "a"}
    source = put("in.csv", "name,score\n\nbob,NA\nal,1\ncy,2\n")
    assert "--skip-rows 2 for a title, or --skip-rows 0 if not" in refusal(source)
    assert through(source, skip_rows=0)[0] == {"name": "bob", "score": "NA"}


@pytest.mark.parametrize(
    "cells, named",
    [
        (["1.5"] * 30 + ["n/a"] + ["2"] * 30, "n/a"),
        (["-"] * 30 + ["2"], "-"),
        (["kg", *"123456"], "kg"),
        (["1,5", "2,25", "3,75"], "1,5"),
        (["12", "1,200", "3,400.50"], "1,200"),
        (["Emma", "1984", "Ulysses"], None),
        (["2024-03-01", "2024-03-02"], None),
        (["00420", "00501"], None),
        (["1", "", "2"], None),
    ],
)
def test_the_summary_names_the_cell_that_makes_numbers_text(cells, named):
    source = put("in.csv", [{"k": "x", "cost": cell} for cell in cells])
    note = f"Column 'cost' is written as text, because the cell {named!r} is not plainly a number."
    assert reducer.stream(source, "out.parquet").notes == [note] * bool(named)
    assert not reducer.stream(source, "out.csv").notes


@pytest.mark.parametrize(
    "cells, values, note",
    [
        (["950", "1.250"], ["950", "1.250"], "text, because the point in '1.250'"),
        (["1.250", "n/a", "7"], ["1.250", "n/a", "7"], "text, because the cell 'n/a'"),
        (["-45.000", "1.250"], [-45, 1.25], "decimals, though the point in '-45.000'"),
        (["950", "1.250", "0.125"], [950, 1.25, 0.125], None),
    ],
)
def test_between_semicolons_a_point_may_group_thousands(cells, values, note):
    manifest = reducer.stream(put("in.csv", "k;v\n" + "".join(f"x;{cell}\n" for cell in cells)), "out.jsonl")
    assert [row["v"] for row in records_in("out.jsonl")] == values
    assert [note in each for each in manifest.notes] == [True] * bool(note)


def test_wide_and_sparse_records_keep_their_cells():
    records = [{"id": n, f"k{n % 70}": f'a,"{n}', f"n{n % 9}": n / 4, f"b{n % 3}": n > 9} for n in range(300)]
    table = reduced(put("in.jsonl", records), "csv")
    for suffix in ("jsonl", "parquet"):
        found = through(table, suffix)
        assert [{key: value for key, value in row.items() if value not in ("", None)} for row in found] == records


def test_the_cell_that_is_named_is_one_of_the_samples():
    source = put("in.csv", [{"k": n, "cost": f"secret{n}" if n % 5 == 0 else n} for n in range(4000)])
    for seed in range(4):
        manifest = reducer.stream(source, f"{seed}.parquet", budget=6000, seed=seed)
        first = next(row["cost"] for row in records_in(f"{seed}.parquet") if "secret" in row["cost"])
        assert [note for note in manifest.notes if "secret" in note and f"'{first}'" in note]


@pytest.mark.parametrize("preamble", ["\ufeff", "sep=;\r\n", "\ufeffsep=;\r\n"])
def test_csv_to_csv_keeps_what_excel_needs_within_the_budget(preamble):
    text = (preamble + "k;t\r\n" + "1;café\r\n" * 3).encode()
    source = put("in.csv", text)
    assert Path(reduced(source, "csv")).read_bytes() == text
    assert Path(reduced(source, "csv", budget=len(text) - 1)).read_bytes() == text[:-9]
    assert Path(reduced(source, "csv", weight_column="w")).read_bytes().startswith(f"{preamble}k;t;w\n".encode())
    assert Path(reduced(source, "tsv")).read_bytes().startswith(b"k\tt\n")


def test_chosen_columns_keep_their_spelling():
    source = put("in.csv", '\ufeff"a";b;c\r\n"x";1.50;\r\n"y ""z""";007;"u"\r\n')
    assert Path(reduced(source, "csv", columns="b,a")).read_bytes().decode() == (
        '\ufeffb;"a"\r\n1.50;"x"\r\n007;"y ""z"""\r\n'
    )
    assert through(reduced(source, "csv", columns="c")) == [{"c": ""}, {"c": "u"}]
    assert through(put("2024.csv", "a,b\nx,1\n"), drop="a", source_column="f") == [{"b": 1, "f": "2024"}]
