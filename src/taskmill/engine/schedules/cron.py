"""Reading a cron line as crontab, Kubernetes or EventBridge writes it, and finding its times.

A schedule stores its line as it was written. cronsim finds the times, so the other spellings are
put into its five fields. Five fields that cronsim can read reach it untouched: stored schedules
rely on that.
"""

import calendar
import itertools
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from taskmill import bounds
from taskmill.problems import nearest, quoted
from taskmill.stack import SECOND
from taskmill.values import times

NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
FIVE_FIELDS = "give five fields: minute, hour, day of month, month and day of week."
UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class BadLine(ValueError):
    """Its message is whole sentences, to follow "cron: "."""


class Field(NamedTuple):
    name: str
    values: range
    words: tuple[str, ...] = ()
    """Names for the values, from the first on."""

    def number(self, text: str) -> int:
        if text in self.words:
            return self.values[self.words.index(text)]
        if not re.fullmatch("[0-9]+", text) or int(text) not in self.values:
            names = f", or {self.words[0]} to {self.words[-1]}" if self.words else ""
            span = f"{self.values[0]} to {self.values[-1]}{names}"
            raise BadLine(f"the {self.name} must be from {span}, not {quoted(text)}.")
        return int(text)

    def expand(self, term: str) -> list[int]:
        """The values of `*`, `A`, or `A-B`, with or without `/STEP`. A range may wrap round."""
        span, slash, step = term.partition("/")
        if slash and not re.fullmatch("0*[1-9][0-9]*", step):
            raise BadLine(f"the {self.name}'s step must be 1 or more, not {quoted(step)}.")
        values = list(self.values)
        if span != "*":
            first, dash, last = span.partition("-")
            start = values.index(self.number(first))
            values = values[start:] + (values[:start] if dash else [])
            if dash or not slash:
                values = values[: values.index(self.number(last if dash else first)) + 1]
        return values[:: int(step or 1)]


_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
MINUTE = Field("minute", range(60))
HOUR = Field("hour", range(24))
DAY = Field("day of month", range(1, 32))
MONTH = Field("month", range(1, 13), _MONTHS)
WEEKDAY = Field("day of week", range(7), _DAYS)
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)
_WEEKDAY_OR_7 = WEEKDAY._replace(values=range(8))
_EVENTBRIDGE_WEEKDAY = WEEKDAY._replace(values=range(1, 8))
_YEAR = Field("year", range(1970, 2200))


class Interval(NamedTuple):
    """Counted from the epoch, so that its times do not depend on when it was saved or resumed."""

    seconds: int

    def runs(self, timezone: str, after: int) -> Iterator[int]:
        step = self.seconds * SECOND
        return itertools.count((after // step + 1) * step, step)


class Pattern(NamedTuple):
    fields: list[str]
    """The five that cronsim reads."""
    years: Sequence[int] = range(1, 10_000)
    """In order."""
    weekday_nearest: int | None = None
    """EventBridge's `15W`. `fields` then hold every day that might be it."""

    def runs(self, timezone: str, after: int) -> Iterator[int]:
        zone, last_year = ZoneInfo(timezone), self.years[-1]
        start: datetime | None = times.to_datetime(after).astimezone(zone)
        while start is not None:
            moments, start = CronSim(" ".join(self.fields), start), None
            for moment in moments:
                if moment.year > last_year:
                    return
                if (unwanted := self._unwanted_until(moment.date())) is not None:
                    start = datetime.combine(unwanted, time(23, 59, 59, fold=1), zone)
                    break
                # From inside a repeated hour, cronsim may name a fixed time's first occurrence,
                # which is past.
                if (at := times.from_datetime(moment)) > after:
                    yield at

    def _unwanted_until(self, day: date) -> date | None:
        """The last day to pass over, if `day` fails a test that cronsim does not have."""
        if day.year not in self.years:
            return date(day.year, 12, 31)
        if self.weekday_nearest and day != _weekday_nearest(day, self.weekday_nearest):
            return day
        return None


def _weekday_nearest(month: date, day: int) -> date | None:
    """It is never in another month, and a month that lacks `day` has none."""
    length = calendar.monthrange(month.year, month.month)[1]
    if day > length:
        return None
    target = month.replace(day=day)
    shift = {calendar.SATURDAY: -1 if day > 1 else 2, calendar.SUNDAY: 1 if day < length else -2}
    return target + timedelta(shift.get(target.weekday(), 0))


def read(line: str) -> Interval | Pattern:
    """Raises `BadLine`."""
    text = " ".join(line.split())
    if rate := re.fullmatch(r"(?ai)rate ?\( ?(\d{1,9}) ?(second|minute|hour|day)s? ?\)", text):
        return _interval(int(rate[1]) * UNIT_SECONDS[rate[2][0].lower()])
    if re.fullmatch(r"(?a)@every (\d{1,9}(\.\d{1,9})?[hms])+", text):
        parts = re.findall(r"([\d.]+)([hms])", text)
        return _interval(sum(float(count) * UNIT_SECONDS[unit] for count, unit in parts))
    if wrapped := re.fullmatch(r"CRON ?\((.*)\)", text.upper()):
        pattern = _from_eventbridge(wrapped[1].split())
    else:
        pattern = _from_crontab(NAMED.get(text.lower(), text))
    try:
        CronSim(" ".join(pattern.fields), datetime.fromtimestamp(0, UTC))
    except (CronSimError, ValueError) as error:
        raise BadLine(f"{error} in {quoted(text)}.") from None
    return pattern


def _interval(seconds: float) -> Interval:
    whole = round(seconds, 6)
    if whole % 60 or not 0 < whole <= bounds.SECONDS:
        raise BadLine('an interval is whole minutes, from "rate(1 minute)" to "rate(366 days)".')
    return Interval(int(whole))


def _from_crontab(text: str) -> Pattern:
    if text.lower().startswith("@reboot"):
        raise BadLine("a stack never boots, so @reboot has no time. Submit the job instead.")
    if text.lower().startswith("at("):
        raise BadLine("for one run, submit the job with run_at, and give the time its offset.")
    if text.lower().startswith(("rate", "@every")):
        raise BadLine('write an interval as "rate(90 minutes)" or "@every 1h30m".')
    if text.startswith("@"):
        raise BadLine(f"{quoted(text)} is not one of {', '.join(NAMED)}.{nearest(text, NAMED)}")
    # To Kubernetes, ? is *.
    fields = text.upper().replace("?", "*").split()
    if len(fields) != 5:
        raise BadLine(FIVE_FIELDS)
    return Pattern([_unwrapped(*pair) for pair in zip(FIELDS, fields, strict=True)])


def _unwrapped(field: Field, text: str) -> str:
    """`text`, with each range that wraps round, as SAT-SUN and 22-2 do, written as a list."""
    numbers = _WEEKDAY_OR_7 if field is WEEKDAY else field
    terms = text.split(",")
    for place, term in enumerate(terms):
        ends = re.fullmatch(r"(\w+)-(\w+)(/\w+)?", term)
        if ends and (first := numbers.number(ends[1])) > numbers.number(ends[2]):
            start = 0 if field is WEEKDAY and first == 7 else first
            terms[place] = ",".join(map(str, field.expand(f"{start}-{ends[2]}{ends[3] or ''}")))
    return ",".join(terms)


def _from_eventbridge(fields: list[str]) -> Pattern:
    if len(fields) != 6:
        raise BadLine("cron(...) has six fields, of which the last is the year.")
    minute, hour, day, month, weekday, year = fields
    if (day == "?") == (weekday == "?"):
        raise BadLine("in cron(...), exactly one of day of month and day of week must be ?.")
    years = {it for term in year.split(",") for it in _YEAR.expand(term)}
    day, nearest_to = "*" if day == "?" else day, None
    weekday = "*" if weekday in ("?", "*") else ",".join(map(_crontab_days, weekday.split(",")))
    if day.startswith("L-"):
        raise BadLine(f"{quoted(day)} is not supported. L alone is a month's last day.")
    if day.endswith("W") and day != "LW":
        nearest_to = DAY.number(day[:-1])
        day, weekday = f"{max(nearest_to - 2, 1)}-{min(nearest_to + 2, 31)}", "*"
    given = zip(FIELDS, (minute, hour, day, month, weekday), strict=True)
    return Pattern([_unwrapped(*pair) for pair in given], sorted(years), nearest_to)


def _crontab_days(term: str) -> str:
    """EventBridge's week starts with Sunday as 1, and crontab's with Sunday as 0."""
    if term == "L":
        return "SAT"
    if of_month := re.fullmatch(r"(\w+?)(L|#\w+)", term):
        return f"{_EVENTBRIDGE_WEEKDAY.number(of_month[1]) - 1}{of_month[2]}"
    return ",".join(str(day - 1) for day in _EVENTBRIDGE_WEEKDAY.expand(term))
