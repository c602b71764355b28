import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from amctk import AMCRegressor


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
        ("a,a,price\n1,2,3\n", "'a' twice"),
        ("a,price\nx,2\ny,4\nTotal,6\n", "row of totals"),
        ("a,cost\n1,2\n", "lacks the column 'price'"),
        ("a,price\n1,low\n2,high\n", "must be numbers"),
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
