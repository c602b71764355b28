"""From a table's columns to the numbers that a procedure sees."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io

from amctk import AMCRegressor
from amctk.tables.encoding import Encoder

ROW_NAMES = (
    "id|ID|PatientID|patientid|houseid|visit_id|user_id|ID_number|USUBJID|Customer No.|order_number|X|X.1|...1|V1|"
    "Unnamed: 0|level_0|index|rownames|row.names|row_num|__index_level_0__||#|No.|S.No|Obs|_n|subject|"
    "column_1"
)
ROWS = np.arange(1, 101)


def plan(name, cells, **options):
    return Encoder(pd.DataFrame({name: cells, "other": np.linspace(0, 1, len(cells))}), **options).columns[0]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    stamps = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(24_000, size=60), "h")
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60)),
            "count": pd.array([*rng.integers(5, size=59), None], "Int64"),
            "town": rng.choice(["Bern", "Basel", "Chur", None], 60),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], 60), ["S", "M", "L"], ordered=True),
            "flag": pd.array([*(rng.random(59) < 0.5), None], "boolean"),
            "day": stamps.date,
            "stamp": stamps.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "time": stamps.time,
            "wait": stamps - stamps.min(),
        }
    )


@pytest.mark.parametrize("name", ROW_NAMES.split("|"))
def test_row_numbers_are_left_out_even_with_a_repeat(name):
    repeated = np.where(ROWS == 50, 49, ROWS)
    for cells in (ROWS, repeated, repeated.astype(float), repeated.astype(str), np.delete(ROWS, np.s_[::3])):
        assert plan(name, cells).unused == "identifier"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, ROWS) for name in ("x", "t", "time_index", "week_no", "day_id", "paid", "GRID", "atomic_number")),
        *((name, ROWS + 1920) for name in ("year", "Unnamed: 0", "index", "X")),
        ("Unnamed: 0", pd.date_range("2020-01-01", periods=100)),
        ("X", ROWS**2),
        ("index", ROWS / 7),
        ("row", ROWS % 8),
    ],
)
def test_years_time_indices_and_measurements_stay_features(name, cells):
    assert plan(name, cells).parts == ["value"]


def test_the_names_that_r_gives_to_repeated_rows_are_row_numbers():
    assert plan("X", np.where(ROWS == 50, 49.1, ROWS)).unused == "identifier"


def test_the_order_of_ids_that_repeat_is_never_used():
    assert plan("patient_id", ROWS // 2).unused == "identifier"
    assert plan("patient_id", ROWS // 2, codes=True).parts == ["level"]
    assert plan("store_id", ROWS // 10).parts == ["level"]
    assert plan("id", [*map(str, ROWS), "A17"]).unused == "identifier"


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_polars_and_arrow_give_what_pandas_gives(frame, convert):
    y = frame["size"].cat.codes + frame.wait.dt.days / 300
    other = convert(frame)
    if isinstance(other, pl.DataFrame):
        other = other.with_columns(pl.col("size").cast(pl.String).cast(pl.Enum(["S", "M", "L"])))
    fit = AMCRegressor().fit(frame, y)
    np.testing.assert_array_equal(AMCRegressor().fit(other, y).predict(other), fit.predict(frame))
    np.testing.assert_array_equal(fit.predict(other), fit.predict(frame))


@pytest.mark.parametrize("codes", [False, True])
def test_an_encoder_is_plain_data_and_ignores_the_order_of_rows(frame, codes):
    encoder = Encoder(frame, codes=codes)
    expected, saved = encoder.transform(frame), skops.io.dumps(encoder)
    rebuilt = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    for other in (rebuilt, pickle.loads(pickle.dumps(encoder)), Encoder(frame[::-1], codes=codes)):
        np.testing.assert_array_equal(other.transform(frame), expected)
    for column in encoder.columns:
        np.testing.assert_array_equal(column.encode(column.decode(expected)), expected[:, column.slice])


def test_categories_as_level_numbers():
    table = pd.DataFrame({"many": ["b", "b", "b", None, None, "a"], "two": ["yes"] * 4 + ["no"] * 2})
    encoder = Encoder(table, codes=True)
    new = pd.DataFrame({"many": ["a", "B", None, "c"], "two": ["no", "yes", "maybe", None]})
    np.testing.assert_array_equal(encoder.transform(new), [[2, 0], [0, 1], [1, np.nan], [-1, np.nan]])
    assert encoder.categorical.tolist() == [True, False]
    shops = [f"shop {number}" for number in np.random.default_rng(0).integers(3000, size=9000)]
    assert len(plan("shop", shops, codes=True).levels) == len(set(shops))


@pytest.mark.parametrize("codes", [False, True])
def test_ordered_categories_and_booleans_are_numbers_with_labels(frame, codes):
    encoder = Encoder(frame[["size", "flag"]], codes=codes)
    new = pd.DataFrame({"size": ["L", "S", "XL"], "flag": ["TRUE", "false", None]})
    np.testing.assert_array_equal(encoder.transform(new), [[2, 1], [0, 0], [np.nan, np.nan]])
    assert [column.labels for column in encoder.columns] == [("S", "M", "L"), ("False", "True")]
    assert not encoder.categorical.any()


@pytest.mark.parametrize(
    ("frequency", "periods", "cycles"),
    [
        ("YS", 30, ""),
        ("MS", 12, ""),
        ("MS", 40, "season"),
        ("BME", 40, "season"),
        ("W", 100, "season"),
        ("D", 8, ""),
        ("D", 300, "weekday"),
        ("B", 500, "season weekday"),
        ("h", 30, ""),
        ("h", 100, "hour"),
        ("7h", 2000, "season weekday hour"),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/London"])
def test_a_date_yields_the_cycles_that_the_data_can_show(frequency, periods, cycles, zone):
    dates = pd.date_range("2020-01-01", periods=periods, freq=frequency, tz=zone)
    assert list(dict.fromkeys(plan("when", dates, codes=True).parts)) == ["value", *cycles.split()]
    assert plan("when", dates).parts == ["value"]


def test_cycles_follow_the_local_calendar(frame):
    encoder = Encoder(frame[["stamp", "time"]], codes=True)
    _, *season, weekday, sine, cosine, time, time_sine, _ = encoder.transform(frame[["stamp", "time"]]).T
    local = frame.stamp.dt
    np.testing.assert_allclose(season[1], np.cos(2 * np.pi * (local.day_of_year - 0.5) / 365.25), atol=0.03)
    np.testing.assert_array_equal(weekday, local.weekday)
    np.testing.assert_allclose(cosine + 1j * sine, np.exp(2j * np.pi * local.hour / 24), atol=1e-9)
    np.testing.assert_allclose(time_sine, np.sin(2 * np.pi * time / 86_400), atol=1e-9)
    assert np.flatnonzero(encoder.categorical).tolist() == [3]


@pytest.mark.parametrize(
    "store", [list, lambda days: np.array(days, "datetime64[s]"), lambda days: [*map(str, days)]]
)
def test_a_date_that_means_never_comes_last_without_dwarfing_the_rest(store):
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 9, 1), datetime.date(9999, 12, 31)]
    table = pd.DataFrame({"end": store(days)})
    first, last, never = Encoder(table, codes=True).transform(table)[:, 0]
    assert last - first == 244 * 86_400
    assert 0 < never - last < last - first


def test_a_plain_array_is_not_copied(b):
    assert Encoder(b.x, codes=True).transform(b.x) is b.x


@pytest.mark.parametrize("label", ["s{}", "m{}", "L{}", "g {}", "h{}", "W-{}", "kg{}"])
def test_a_letter_before_a_number_makes_a_label_even_if_it_could_be_a_unit(label):
    assert plan("shop", [label.format(row % 9) for row in ROWS]).kind == "category"
