"""What a column of text is read as, however it is spelt."""

import datetime

import numpy as np
import pandas as pd
import pytest

from amctk.tables.encoding import Encoder

UNITS = (
    '{} kg|{}kg|{} km/h|{} m|{} m²|{} m2|{}°C|{} °F|{} mg/dL|{} sq ft|{} years|{} furlongs|{} K|{}x|{}"|'
    "pH {}|kg {}|₹{}|₩ {}|R${}|US$ {}|{} zł|{} Kč|kr {}|kr. {}|Rs.{}|NGN {}|{} SEK|JPY{}|{}円|R {}|Lek {}|"
    "${}/hr|${} USD|{}\xa0€|+{}|'{}|{} m/s|{} µg/m³|{} руб.|S/ {}"
)
MARKS = (
    ".. : ... … x X * ** n.a. N.A. n/a n.d. k.A. #DIV/0! #VALUE! #NAME? #REF! #NV #WERT! ##### Err:502 \\N "
    ".a [c] (D) (NA) — ?? NULL"
)
AMOUNTS = np.random.default_rng(0).uniform(5, 4000, 40).round(2)
DAYS = pd.date_range("2011-01-03", periods=40, freq="47D")
STAMPS = DAYS + pd.to_timedelta(np.arange(40) * 2100, "s")
MONTHS = pd.date_range("2011-01-01", periods=40, freq="MS")
QUARTERS = pd.date_range("2011-01-01", periods=40, freq="QS")
MONDAYS = pd.date_range("2011-01-03", periods=40, freq="21D")


def read(cells, later=None):
    """The kind that training on `cells` settles, and the values of the `later` cells."""
    (column,) = Encoder(pd.DataFrame({"v": list(cells)})).columns
    return column.unused or column.kind, column.read(pd.Series(list(cells if later is None else later), name="v"))


def assert_read(cells, kind, expected, later=None):
    found, values = read(cells, later)
    assert found == kind
    np.testing.assert_allclose(values, expected, rtol=1e-13)


def seconds(dates):
    return np.array(dates, "datetime64[s]").astype(float)


@pytest.mark.parametrize("form", UNITS.split("|"))
def test_a_number_with_a_unit_or_currency(form):
    assert_read([form.format(f"{amount:,.2f}") for amount in AMOUNTS], "number", AMOUNTS)
    european = [f"{amount:_.2f}".replace(".", ",").replace("_", "\u202f") for amount in AMOUNTS]
    assert_read([form.format(cell) for cell in european], "number", AMOUNTS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("-$5|$-6|($7.50)|$(8)|−9|10-|–11", [-5, -6, -7.5, -8, -9, -10, -11]),
        ("900|1.5k|2M|3 bn", [900, 1500, 2e6, 3e9]),
        ("5'10\"|6 ft 1 in|64 in", [70, 73, 64]),
        ("R1,200.50|R 30", [1200.5, 30]),
        ("8 L/100km|9.1 L/100km", [8, 9.1]),
        ("$1.2m|$3m", [1.2e6, 3e6]),
        ("1 year|2 Years|3 yearS", [1, 2, 3]),
        ("1st|2nd|3rd|11th", [1, 2, 3, 11]),
        ("week 1|Week 2|week-3", [1, 2, 3]),
        ("12,- €|13,50 €|14 EUR", [12, 13.5, 14]),
        ("12%|7.5 %|0.5", [0.12, 0.075, 0.5]),
        ("$1,200.00| $-   |$ -|$3", [1200, 0, 0, 3]),
        ("1,200 |-   |3 ", [1200, 0, 3]),
        ("1,200|-|(3)", [1200, 0, -3]),
        ("12|-|3", [12, np.nan, 3]),
        ("5 kg|6 lb|7 kg", None),
        ("5 kg|600 g|7 lb|8 oz", None),
        ("$5|€6|£7", None),
        ("5|12O|7", None),
        ("5|6 lb|7", None),
        ("<0.5|<0.6|<0.7|0.9", None),
        ("1.5|2.5|3,5", None),
    ],
)
def test_signs_multipliers_and_zeros_are_read_and_contradictions_refused(cells, expected):
    if expected is None:
        with pytest.raises(ValueError, match=r"Column 'v', row \d"):
            read(cells.split("|"))
    else:
        assert_read(cells.split("|"), "number", expected)


@pytest.mark.parametrize("mark", MARKS.split())
def test_a_mark_for_missing_is_missing_even_in_most_rows(mark):
    expected = np.where(np.arange(40) % 4, np.nan, AMOUNTS)
    assert_read([mark if np.isnan(amount) else str(amount) for amount in expected], "number", expected)


def test_a_word_in_most_rows_does_not_make_categories_of_the_numbers():
    with pytest.raises(ValueError, match="'pending' is not a number"):
        read([*map(str, AMOUNTS), *["pending"] * 100])


@pytest.mark.parametrize(
    "levels",
    [
        "x|",
        "x|y|z",
        "F|M",
        "Store 1|Store 2|Store 3",
        "Q1|Q2|Q3|Q4",
        "Jan|Feb|Mar",
        "1 room|2 rooms|studio",
        "1st|2nd|3rd|crew",
        "<25|25-34|35-44|>44",
        "<=50K|>50K",
        "E11.9|I10|J45.0",
        "12A|12B|14C",
        "R1|R2|R3",
        "3M|6M|1Y",
        "Mark 20|Janet 21",
    ],
)
def test_labels_stay_categories(levels):
    assert read(levels.split("|") * 10)[0] == "category"


@pytest.mark.parametrize(
    "form", ["P{:03}", "Patient {}", "ID-{}", "CAD-{}", "{}.jpg", "4711-{}", "#{}", "2020-{:03}"]
)
def test_numbered_labels_are_identifiers(form):
    assert read([form.format(row) for row in range(1, 61)])[0] == "identifier"


@pytest.mark.parametrize(
    ("dates", "forms"),
    [
        (DAYS, "%d%b%Y|%d%b%y|%d-%b-%y|%B %d, %Y|%A, %d %B %Y|%Y/%m/%d|%d.%m.%y"),
        (DAYS, "%m-%d-%Y|%Y-%b-%d|%Y年%m月%d日|%b. %d %Y"),
        (STAMPS, "%d%b%Y:%H:%M:%S|%d-%b-%Y %H:%M:%S.00|%m/%d/%Y %I:%M %p|%Y-%m-%dT%H:%M:%SZ|%a %b %d %H:%M:%S %Y"),
        (STAMPS, "%Y%m%dT%H%M%S|%a, %d %b %Y %H:%M:%S GMT|%Y-%m-%d %H:%M:%S+00:00|%d/%b/%Y:%H:%M:%S +0000"),
        (MONTHS, "%Y-%m|%Y/%m|%Ym%m|%YM%m|%Y-M%m|%m/%Y|%m.%Y|%b-%y|%b %y|%y-%b|%B %Y|%b%Y|%Y %b|%b '%y"),
        (MONDAYS, "%G-W%V|%Gw%V|%G-W%V-1|W%V %G|Week %V, %G|%V WK %G|%G wk %V"),
    ],
)
def test_dates(dates, forms):
    for form in forms.split("|"):
        text = [date.strftime(form) for date in dates]
        assert_read(text, "date", seconds(dates))
        assert_read([cell.upper() for cell in text], "date", seconds(dates[:1]), later=text[:1])


@pytest.mark.parametrize(
    "form", ["{Y}q{q}", "{Y}-Q{q}", "Q{q} {Y}", "Q{q}-{y}", "{q}Q{y}", "{q} Q {Y}", "FY{y} Q{q}"]
)
def test_quarters(form):
    text = [form.format(Y=date.year, y=date.year % 100, q=date.quarter) for date in QUARTERS]
    assert_read(text, "date", seconds(QUARTERS))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("2020m1|2020m12", "2020-01 2020-12"),
        ("2020h1|2020-S2", "2020-01 2020-07"),
        ("Apr-Jun 2020|Fall 2020", "2020-04 2020-10"),
        ("2018/19|2019-2020", "2018-07 2019-07"),
        (
            "3. März 2020|1er août 2021|5 de enero de 2022|June 2nd, 2023",
            "2020-03-03 2021-08-01 2022-01-05 2023-06-02",
        ),
        ("Jan 2|Feb 29|Dec 30", "2000-01-02 2000-02-29 2000-12-30"),
        ("2020-01-01 01:00+01:00|2020-01-01T00:00-05:30", "2020-01-01T00 2020-01-01T05:30"),
        ("01/01/2020|01/01/2021", "2020 2021"),
        ("9999-12-31|1500-06-01", "9999-12-31 1500-06-01"),
    ],
)
def test_other_dates(cells, expected):
    assert_read(cells.split("|"), "date", seconds(expected.split()))


@pytest.mark.parametrize(("dates", "frequency"), [(MONTHS, "M"), (QUARTERS, "Q"), (MONDAYS, "W"), (DAYS, "D")])
def test_periods_are_their_first_day_typed_or_printed(dates, frequency):
    periods = dates.to_period(frequency)
    assert_read(periods, "date", seconds(dates))
    assert_read(periods, "date", seconds(dates), later=periods.astype(str))


@pytest.mark.parametrize("form", [None, "%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%Hh%M", "%H.%M Uhr"])
def test_times_of_day(form):
    assert_read(STAMPS.strftime(form) if form else STAMPS.time, "time", np.arange(40) * 2100)


def test_durations():
    assert_read(["1h 30m", "45 min", "2 days 03:00:00", "PT1M5S"], "duration", [5400, 2700, 183_600, 65])
    assert_read(["23:10", "59:30", "1:02:03"], "duration", [1390, 3570, 3723])
    assert_read([datetime.timedelta(hours=hours) for hours in (1, 30)], "duration", [7200], later=["2:00:00"])


def test_two_digit_years_stay_in_one_run():
    born = pd.date_range("1938-03-15", "2004-03-15", freq="400D")
    assert_read(born.strftime("%d-%b-%y"), "date", seconds(born))
    recent = born[born.year > 1977]
    for form in ("%d-%b-%y", "%Y-%m-%d"):
        assert_read(
            recent.strftime(form), "date", seconds(["1975-03-15", "2010-03-15"]), ["15-Mar-75", "15-Mar-10"]
        )
    assert_read(recent, "date", seconds(["1975-03-15"]), ["15-Mar-75"])


@pytest.mark.parametrize(
    ("cells", "later", "words"),
    [
        ([f"15-Mar-{year:02}" for year in range(100)], None, "two centuries"),
        (["15-Mar-90", "15-Mar-95"], ["15-Mar-42"], "two centuries"),
        (["15-Mar-90", "15-Mar-95"], ["2091-03-15"], "a century from"),
        (DAYS.strftime("%y-%m-%d"), None, "the day or the year first"),
        (["01/13/2020", "02/03/2020"], ["13/06/2020"], "with the month first"),
        (["13/01/2020", "14/01/2020", "01/15/2020"], None, "'01/15/2020' is not a date with the day first"),
        (["2020-01-01", "2020-02-30"], None, "'2020-02-30' is not a date"),
        (["1,5", "2,5"], ["1,250", "2.5"], "'2.5' is not a number with decimal commas"),
        (["5 kg", "6 kg"], ["12 lb"], "not in the column's unit"),
        (["5", "6"], ["3 apples"], "not a number"),
        (["5%", "6%"], ["7"], "lacks the % sign"),
        (["5", "6"], ["7%"], "has a % sign"),
    ],
)
def test_what_is_unclear_or_contradicts_the_training_cells_is_refused(cells, later, words):
    with pytest.raises(ValueError, match=words):
        read(cells, later)
