"""The ways in which a date is spelt. Each names the fields that it shows, and `dates` gives them meaning."""

import re

from amctk.tables.clocks import CLOCK, ZONE

_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz maerz mrz mär mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"  # June or July
}
SEASONS = {"winter": 1, "spring": 4, "summer": 7, "autumn": 10, "fall": 10}

_GAP = r"(?:[-/., _:]{1,2}| de | of )"
_YEAR = r"(?P<year>\d{4})"
_LIKELY_YEAR = r"(?:fy ?)?(?P<year>(?:1[5-9]|2[01])\d\d|9999)"  # a code such as 4711-03 is no month
_ANY_YEAR = r"(?:fy ?|['’])?(?P<year>\d{4}|\d\d)"
_NAME = rf"(?P<month>{'|'.join(MONTHS)})\.?"
_SEASON = rf"(?P<month>{'|'.join(SEASONS)})"
_MONTH = r"(?P<month>0?[1-9]|1[0-2])"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_QUARTER_WORD = r"(?:q|qtr|quarter|quartal|t|k)"
_QUARTER = rf"{_QUARTER_WORD}\.? ?0?(?P<quarter>[1-4])"
_HALF_YEAR = r"[hs](?P<half_year>[12])"
_WEEK_WORD = r"(?:w|wk|week|kw|cw)"
_WEEK_NUMBER = r"(?P<week>[0-4]?\d|5[0-3])"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = rf"(?:(?:[t_:]|,? (?:at |- )?){CLOCK}{ZONE})?"

_DAYS = [
    rf"{_YEAR}[-/.] ?(?P<month>\d\d?)[-/.] ?{_DAY}\.?",  # 2020-01-31
    r"(?P<one>\d\d?)[-/.] ?(?P<two>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)",  # 31/01/2020 or 01/31/20
    rf"{_DAY}{_GAP}?{_NAME}{_GAP}?{_ANY_YEAR}",  # 31 January 2020, and Stata's and SAS's 31jan2020
    rf"{_NAME}{_GAP}?{_DAY}{_GAP}{_ANY_YEAR}",  # Jan 31st, 2020
    rf"{_YEAR}{_GAP}?{_NAME}{_GAP}?{_DAY}",  # 2020-Jan-31
    rf"{_YEAR}[年년m] ?{_MONTH}[月월d] ?{_DAY}[日일]?",  # 2020年1月31日 or 2020M01D31
]
_PERIODS = [
    rf"{_LIKELY_YEAR}(?:[-/_ 年]|[-_ ]?m){_MONTH}月?",  # 2020-01 or 2020m1
    rf"m?{_MONTH}[-/. ]{_LIKELY_YEAR}",  # 01/2020
    rf"{_NAME}{_GAP}?(?:{_YEAR}|['’](?P<short_year>\d\d)|(?P<day_or_year>\d\d?))",  # Jan 2020 or Jan-20
    rf"(?:{_YEAR}|(?P<day_or_year>\d\d?)){_GAP}?{_NAME}",  # 2020 Jan or 20-Jan
    rf"{_NAME} ?(?:[-–]|to) ?(?:{'|'.join(MONTHS)})\.? {_YEAR}",  # Jan-Mar 2020
    rf"{_SEASON}{_GAP}{_YEAR}",  # the term Fall 2020
    rf"{_YEAR}{_GAP}{_SEASON}",
    rf"{_LIKELY_YEAR}{_GAP}?(?:{_QUARTER}|{_HALF_YEAR})",  # 2020q1 or 2020-H2
    rf"(?:fy ?)?(?P<year>\d\d){_GAP}?q(?P<quarter>[1-4])",  # FY20 Q1
    rf"(?:{_QUARTER}|{_HALF_YEAR}){_GAP}?{_LIKELY_YEAR}",  # Q1 2020
    rf"q(?P<quarter>[1-4])(?:{_GAP}|(?=\D)){_ANY_YEAR}",  # Q1-20
    rf"(?P<quarter>[1-4])(?:st|nd|rd|th|\.)? ?(?:q|qtr|quarter|quartal){_GAP}?{_ANY_YEAR}",  # 1Q20 or 1 Q 2020
    rf"{_LIKELY_YEAR}{_GAP}?{_WEEK_WORD} ?{_WEEK_NUMBER}(?:-(?P<weekday>[1-7]))?",  # 2020-W05 or 2020w5
    rf"{_WEEK_WORD} ?{_WEEK_NUMBER}{_GAP}{_LIKELY_YEAR}",  # Week 5, 2020
    rf"{_WEEK_NUMBER} ?{_WEEK_WORD} ?{_ANY_YEAR}",  # SPSS's 5 WK 2020
    rf"{_YEAR}-(?P<month>\d\d)-{_DAY}/\d{{4}}-\d\d-\d\d",  # a week in pandas
    rf"{_LIKELY_YEAR}[-/–](?P<next_year>\d\d|\d{{4}})",  # the school year 2019/20
    rf"{_LIKELY_YEAR}",
]
_STAMPS = [
    rf"{_WEEKDAY}{_NAME} +{_DAY} {CLOCK}{ZONE} {_YEAR}",  # Fri Jan 31 13:45:00 2020
    rf"{_LIKELY_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:t(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?{ZONE})?",
]
_FORMS = [re.compile(form) for form in [*(_WEEKDAY + day + _TIME for day in _DAYS), *_PERIODS, *_STAMPS]]
_FIELDS = dict.fromkeys(field for form in _FORMS for field in form.groupindex)
_MAY_BE_A_DATE = re.compile(r"(?=.*\d\d|.*\d$|\d).{4,70}")


def date_fields(cell: str) -> dict[str, str | None] | None:
    """Every field, with None for those that the cell does not show. None if it is not spelt like a date."""
    if _MAY_BE_A_DATE.fullmatch(cell):
        text = " ".join(cell.lower().split())
        for form in _FORMS:
            if match := form.fullmatch(text):
                fields = _FIELDS | match.groupdict()
                following = fields["next_year"]
                if not following or str(int(match["year"]) + 1).endswith(following):
                    return fields
    return None
