import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from amctk import AMCRegressor
from amctk.cli import main
from amctk.tables.reading import Hints, read_new_table, read_training_table


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": (1500 + 600 * rng.normal(size=30)).round(2),
            "town": rng.choice(["Zürich", "Bern, old town"], 30),
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(600, size=30), "D"),
        }
    )
    return table.assign(price=(table["size"] / 100 + 5 * (table.town == "Zürich") + rng.normal(size=30)).round(2))


@pytest.fixture
def predict(cli):
    def call(train, new=None, *flags):
        Path("train.csv").write_bytes(train.encode() if isinstance(train, str) else train)
        Path("new.csv").write_bytes(Path("train.csv").read_bytes() if new is None else new.encode())
        return cli("predict", "train.csv", "--target", "price", "--on", "new.csv", *flags)

    return call


def csv(frame, **style):
    return frame.to_csv(**{"index": False} | style)


SAVED_AS = {
    "clean": csv,
    "semicolons and decimal commas": lambda frame: csv(frame, sep=";", decimal=","),
    "tabs": lambda frame: csv(frame, sep="\t"),
    "a byte-order mark and CRLF": lambda frame: "\ufeff" + csv(frame, lineterminator="\r\n"),
    "a title": lambda frame: "House price, by town\n\n" + csv(frame),
    "a padded title": lambda frame: "price,,,\n,,,\n" + csv(frame),
    "empty rows": lambda frame: csv(frame).replace("\n", "\n\n,,,\n", 3),
    "trailing separators": lambda frame: csv(frame).replace("\n", ",\n"),
    "padded, upper-case names": lambda frame: csv(frame.rename(columns=lambda name: f" {name.upper()} ")),
    "another order": lambda frame: csv(frame.iloc[:, ::-1]),
    "row numbers": lambda frame: csv(frame, index=True),
    "currency and thousands": lambda frame: csv(frame.assign(size=frame["size"].map("${:,.2f}".format))),
    "day first": lambda frame: csv(frame, date_format="%d.%m.%Y"),
    "month first": lambda frame: csv(frame, date_format="%m/%d/%Y"),
    "row names without a header cell": lambda frame: csv(frame, index=True, index_label=False, sep="\t"),
    "R's write.table": lambda frame: csv(frame, index=True, index_label=False, sep=" ", quoting=2),
    "cells of several lines": lambda frame: csv(
        frame.assign(note=[f"{row}, a, b, c, d,\ne, f" for row in range(30)])
    ),
    "a unit": lambda frame: csv(frame.assign(size=frame["size"].map("{} m²".format))),
    "Stata's dates": lambda frame: csv(frame, date_format="%d%b%Y"),
    "two-digit years": lambda frame: csv(frame, date_format="%d/%m/%y"),
    "named months": lambda frame: csv(frame, date_format="%d %b %Y"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_gives_the_estimators_result(predict, frame, save):
    fit = AMCRegressor().fit(frame.drop(columns="price"), frame.price)
    for result in (predict(save(frame), csv(frame)), predict(csv(frame), save(frame))):
        written = pd.read_csv(io.StringIO(result.out))
        np.testing.assert_allclose(written.prediction, fit.predict(frame.drop(columns="price")), atol=1e-6)
        np.testing.assert_allclose(written[["lower", "upper"]], fit.predict_interval(frame.iloc[:, :3]), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,price\n1,2\nabout 3,4\n5,6\n", "Column 'a', line 3: 'about 3' is not a number"),
        ("a,price\n1,2\ninf,4\n5,6\n", "Column 'a', line 3: the value is infinite"),
        ("a;price\n1,234;2\n2,500;4\n", "--decimal"),
        ("a,price\n01/02/2024,2\n03/04/2024,4\n", "--dates"),
        ("a,price\n1,2\n1,5,4\n3,3\n4,4\n", "Line 3 has 3 cells"),
        ('a,price\n1,2\n"3,4\n5,6\n', "Line 3 is not valid CSV"),
        ('a,price\n"u,2\nv,4\n"w",6\n', "Line 2 is not valid CSV"),
        ('a,price\n"1,200",2.5\n"1,300",4.5\n"1,400",1\n"1,500",1\n"3,5",6\n', "line 6: '3,5'"),
        ("a,a,price\n1,2,3\n", "'a' twice"),
        ("a,price\nx,2\ny,4\nTotal,6\n", "row of totals"),
        ("a,cost\n1,2\n", "lacks the column 'price'"),
        ("a,price\n1,\n2,\n", "empty in every row"),
        ("", "no rows"),
        ("a,price\né,1\n".encode("cp1252"), "--encoding"),
    ],
)
def test_a_bad_or_ambiguous_file_gives_a_message_that_names_the_cause(predict, text, words):
    result = predict(text, None, "--out", "out.csv")
    assert result.code == 2
    assert words in result.err
    assert not Path("out.csv").exists()


def test_hints_settle_what_a_file_leaves_open(predict):
    text = "é;day;code;price\n" + "".join(f"1,{row}00;0{row}/02/2024;{row % 2};{row}\n" for row in range(1, 9))
    hints = "--encoding cp1252 --decimal comma --dates day-first --categorical code"
    result = predict(text.encode("cp1252"), None, *hints.split())
    assert result.code == 0
    assert "categories (2 in use)" in result.err


def test_rows_without_an_outcome_are_skipped_and_counted(predict, frame):
    result = predict(csv(frame.assign(price=frame.price.where(frame.index > 1))))
    assert "Skipped 2 rows with an empty outcome" in result.err
    assert result.out == predict(csv(frame[2:]), csv(frame)).out


def test_a_new_row_without_any_feature_is_pointed_out(predict, frame):
    assert "the first on line 2, have no features" in predict(csv(frame), "size,town,sold\n-,,-\n").err


def test_an_input_is_never_overwritten(predict, frame):
    predict(csv(frame))
    os.link("train.csv", "alias.csv")
    for flags in (["--out", "./new.csv"], ["--report", "alias.csv"], ["--out", "x", "--report", "x"]):
        assert "would overwrite" in predict(csv(frame), None, *flags).err
    assert Path("new.csv").read_text() == Path("train.csv").read_text() == csv(frame)


def test_users_text_stays_text(predict, frame):
    names = {"size": "<b>[red]$\\x$\x1b[2J"}
    hostile = frame.rename(columns=names).assign(**{"=SUM(A1)": [f"=cmd|{row}" for row in range(30)]})
    result = predict(csv(hostile), None, "--report", "report.html")
    assert result.out.startswith("'=SUM(A1),prediction,lower,upper\n'=cmd|0,")
    assert "<b>[red]$\\x$\\x1b[2J" in result.err
    assert "&lt;b&gt;" in Path("report.html").read_text()
    assert "<b>" not in Path("report.html").read_text()


def test_without_new_rows_it_prints_cross_validated_errors(cli, frame):
    Path("train.csv").write_text(csv(frame))
    rows = {
        line.split("  ")[0]: line.split()
        for line in cli("predict", "train.csv", "--target", "price").out.splitlines()
    }
    assert float(rows["amctk"][-1]) > 0.9 > 0 > float(rows["the mean"][-1])
    assert "ridge" in rows


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_workbooks_and_parquet_give_the_result_of_csv(cli, predict, frame, name):
    frame = frame.assign(
        id=range(901, 931),
        ratio=np.linspace(1.001, 1.999, 30).round(3),
        new=frame.index % 3 == 0,
        at=pd.date_range("2020-01-01", periods=30, freq="25min").time,
    )
    frame.loc[3, ["size", "sold"]] = None
    if name.endswith("xlsx"):
        with pd.ExcelWriter(name) as book:
            pd.DataFrame({"About": ["Sales in two towns"]}).to_excel(book, sheet_name="Notes")
            frame.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
    else:
        frame.set_index("sold").to_parquet(name)
    expected = pd.read_csv(io.StringIO(predict(csv(frame)).out))
    for train, new in [(name, name), (name, "new.csv"), ("train.csv", name)]:
        result = cli("predict", train, "--target", "price", "--on", new)
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.out)), expected, atol=1e-6)
    Path(name).write_bytes(Path(name).read_bytes()[:300])
    assert "cannot be read as" in cli("predict", name, "--target", "price").err


@pytest.mark.parametrize(
    ("train", "new", "flags", "cell"),
    [
        ("a,price\n01/02/2023,1\n03/04/2023,2", "a\n02/09/2023\n13/06/2023", "--dates month-first", "13/06/2023"),
        ("a,price\n01/22/2023,1\n03/04/2023,2", "a\n13/06/2023", "", "13/06/2023"),
        ("a,price\n13/02/2023,1\n14/04/2023,2", None, "--dates month-first", "13/02/2023"),
        ("a;price\n1,5;1\n2,5;2", "a;b\n1.5;1", "", "1.5"),
        ("a;price\n1,5;1\n2,5;2", "a,b\n1.250,1\n1.5,1", "", "1.5"),
        ("a;price\n1,5;1\n2,5;2", None, "--decimal point", "1,5"),
    ],
)
def test_a_cell_that_contradicts_the_settled_notation_is_an_error(predict, train, new, flags, cell):
    result = predict(train, new, *flags.split())
    assert result.code == 2
    assert f"{cell!r} is not a" in result.err


def test_new_rows_are_read_in_the_training_files_notation():
    Path("train.csv").write_text("a;day;y\n0,5;13/01/2024;1\n2,5;14/01/2024;2\n")
    Path("new.csv").write_text('a,day\n"1,250",01/02/2024\n')
    new = read_new_table(Path("new.csv"), read_training_table(Path("train.csv"), "y"), ["a", "day"])
    assert new.features.iloc[0].tolist() == [1.25, pd.Timestamp("2024-02-01")]


def test_labels_are_kept_as_written_and_columns_can_be_set_aside():
    Path("train.csv").write_text("a,Weight,y\n1,2,TRUE\n2,3,NA\n3,4,false\n")
    table = read_training_table(Path("train.csv"), "y", aside=["weight"], labels=True)
    assert table.outcome.tolist() == ["TRUE", "false"]
    assert table.features.to_dict("list") == {"a": [1, 3]}
    assert table.aside.to_dict("list") == {"weight": [2, 4]}
    assert read_new_table(Path("train.csv"), table, ["a"], aside=["weight"]).aside.weight.tolist() == [2, 3, 4]
    declared = read_training_table(Path("train.csv"), "a", Hints(categorical=["a"]), labels=True)
    assert declared.outcome.tolist() == ["1", "2", "3"]


def test_ignored_columns_are_neither_read_nor_needed(predict, frame):
    messy = frame.assign(leak=frame.price, note=["see above", *range(29)])
    result = predict(csv(messy), csv(frame), "--ignore", "LEAK", "--ignore", "note")
    assert result.out == predict(csv(frame)).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train.csv --on train.csv --coverage 0", "between 0 and 1"),
        ("train.csv --on train.csv --out out.xlsx", "--out writes CSV"),
        ("train.xlsx --encoding cp1252", "--encoding is for CSV"),
        ("train.csv --ignore colour", "lacks the column 'colour'"),
        ("train.csv --ignore price", "two roles"),
        ("train.csv --ignore town --categorical town", "two roles"),
    ],
)
def test_a_flag_that_could_have_no_effect_is_refused(cli, frame, arguments, words):
    Path("train.csv").write_text(csv(frame), "utf-8")
    result = cli("predict", *arguments.split(), "--target", "price")
    assert result.code == 2
    assert words in result.err


def test_identifiers_reach_the_output_whatever_their_case_and_the_consoles_encoding(frame, monkeypatch):
    train = frame.assign(id=range(30), name=[f"house {row}" for row in range(30)])
    Path("train.csv").write_text(csv(train), "utf-8")
    Path("new.csv").write_text(csv(frame[:1].assign(ID="007", Name="Łódź 東")), "utf-8")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    main(["predict", "train.csv", "--target", "price", "--on", "new.csv"])
    assert console.buffer.getvalue().decode().startswith("id,name,prediction,lower,upper\n007,Łódź 東,")
