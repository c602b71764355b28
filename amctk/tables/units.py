"""What stands around a number's digits: its sign, a unit or currency, and a multiplier."""

import re
from dataclasses import dataclass
from functools import lru_cache

from amctk.tables.cells import DASH

_CURRENCY_SIGN = "[$¢-¥֏؋৳฿៛\u20a0-\u20cf﷼＄￠￡￥￦円元원]"
_CURRENCY_CODES = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTC BTN BWP BYN BZD CAD CDF
    CHF CLP CNY COP CRC CUP CVE CZK DEM DJF DKK DOP DZD EGP ERN ETB EUR FJD GBP GEL GHS GMD GNF GTQ GYD HKD HNL HRK
    HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL
    MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RMB
    RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SLE SOS SRD SSP SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD
    UYU UZS VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW ZWG
"""
_CURRENCY_WORD = (
    r"(?i:kr|rs|rp|rm|s?fr|zł|kč|lei|tl|ksh|руб|грн|лв|euros?|dollars?|eur|usd|gbp)|Ft|S/|F?CFA|DM|Bs|د\.إ|ر\.س"
)
CURRENCY = re.compile(
    rf"[A-Z]{{0,3}} ?{_CURRENCY_SIGN}[A-Z]{{0,3}}|(?:{'|'.join(_CURRENCY_CODES.split())}|{_CURRENCY_WORD})\.?"
)
_MEASURE = (
    r"[kcmµμn]?(?:g|m|l|L|s|W|Wh|J|Pa|Hz)[²³23]?|[KkMGT]i?B|(?i:kg|lbs?|oz|ft|mi|mph|km/h|kcal)|in|[°º] ?[CF]?"
)
_TIME_WORD = r"(?i:(?:sec|second|min|minute|hr|hour|day|wk|week|month|yr|year)s?|age|fy|wave|visit|period)"
_KNOWN_BEFORE = re.compile(rf"(?:{_TIME_WORD}|pH|%|‰)\.?")
"""A measure follows its number: 12s is a time, but s12 is a label."""
_KNOWN_AFTER = re.compile(rf"(?:{_MEASURE}|h)\.?|{_KNOWN_BEFORE.pattern}")
_SAME_AS = {"$": "usd", "us$": "usd", "€": "eur", "euro": "eur", "£": "gbp", "₹": "inr", "percent": "%"}

_MULTIPLIERS = {
    **dict.fromkeys(["k", "thousand", "tsd"], 1e3),
    **dict.fromkeys(["m", "mn", "mio", "mln", "million"], 1e6),
    **dict.fromkeys(["b", "bn", "mrd", "billion"], 1e9),
}
_COULD_BE_A_UNIT = {"m", " m", " M", " K", "b", " b", "B", " B"}

_LETTER = rf"(?:[^\W\d_]|{_CURRENCY_SIGN}|[%‰°/'\"′″℃℉])"
_BEFORE = re.compile(
    rf"(?P<bound>[<>≤≥~≈]=?)?\s*(?:(?P<minus>{DASH})|\+)?\s*(?:(?P<word>{_LETTER}{{1,8}}(?:\.{_LETTER})?\.?)(?P<gap>\s*))?"
    rf"(?:(?P<inner_minus>{DASH})|\+)?"
)
_AFTER = re.compile(
    rf"(?P<ordinal>(?:st|nd|rd|th)\b)?(?P<multiplier>\s?(?i:{'|'.join(_MULTIPLIERS)})\b\.?)?"
    rf"(?P<word>\s*{_LETTER}(?:{_LETTER}|[ .·^()]|[23]\b|-1\b|(?<=/)[\d.]+){{0,19}})?(?P<minus>{DASH})?"
)


@dataclass(frozen=True)
class Affix:
    """The text on both sides of a number. The default is none."""

    sign: int = 1
    unit: str = ""
    """In a standard spelling, without the multiplier."""
    multiplier: str = ""
    money: bool = False
    known: bool = True
    """Whether it marks a quantity in any column. Other words do so only where a column agrees on them."""
    leads: bool = False
    """Whether an unknown word comes first, as in labels such as Store 12."""
    bound: bool = False
    """As in <5, which is not a value."""
    bracketed: bool = False
    ordinal: bool = False

    @property
    def factor(self) -> float:
        return _MULTIPLIERS.get(self.multiplier.strip(" .").lower(), 1.0)

    @property
    def surely_multiplies(self) -> bool:
        return bool(self.multiplier) and (self.money or self.multiplier not in _COULD_BE_A_UNIT)

    def unit_if(self, scaled: bool) -> str:
        return self.unit if scaled else self.multiplier.strip().lower() + self.unit


@lru_cache(maxsize=1024)
def read_affix(before: str, after: str) -> Affix | None:
    """None if no quantity is written like this."""
    if bracketed := "(" in before and ")" in after:
        before, after = before.replace("(", "", 1), after.replace(")", "", 1)
    left, right = _BEFORE.fullmatch(before.strip("'")), _AFTER.fullmatch(after.replace("\xa0", " "))
    if not left or not right:
        return None
    words = [word.strip() for word in (left["word"], right["word"]) if word]
    money = any(CURRENCY.fullmatch(word) for word in words)
    sides = (_KNOWN_BEFORE, left["word"]), (_KNOWN_AFTER, right["word"])
    known = money or all(pattern.fullmatch(word.strip()) for pattern, word in sides if word)
    leads = bool(left["word"]) and not known
    # Codes are written P12 or CAD-12, but R12.50 is rand. The hyphen of week-12 is no minus sign either.
    joined = bool(left["word"]) and left["word"][-1].isalpha() and not left["gap"]
    if joined and ((leads and left["word"] != "R") or (left["inner_minus"] and money)):
        return None
    negative = bracketed or left["minus"] or right["minus"] or (left["inner_minus"] and not joined)
    return Affix(
        sign=-1 if negative else 1,
        unit=" ".join(sorted({_standard(word) for word in words})),
        multiplier=right["multiplier"] or "",
        money=money,
        known=known,
        leads=leads,
        bound=bool(left["bound"]),
        bracketed=bracketed,
        ordinal=bool(right["ordinal"]),
    )


def _standard(word: str) -> str:
    """One spelling for Kg and kg, for year and years, and for € and EUR."""
    word = re.sub(r"(?<=\w\w)s$|(?<=ch)es$", "", word.casefold().rstrip("."))
    return _SAME_AS.get(word, word)
