from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpmnkit.expressions import ExpressionError, to_text
from bpmnkit.expressions.schedules import (
    check_timer,
    first_due,
    has_numeric_weekday,
    next_due,
    parse_duration,
    parse_retry_cycle,
    to_datetime,
)
from tests.expressions.world import NOW

BERLIN = ZoneInfo("Europe/Berlin")
seeded = settings(derandomize=True, max_examples=100, deadline=None)


def firings(cycle, now=NOW, count=4):
    found, firing = [], first_due("cycle", cycle, now)
    while firing and len(found) < count:
        found.append(due := firing[0])
        firing = firing[1] and next_due(firing[1], due.astimezone(now.tzinfo))
    return found


def shown(moments, form, zone=UTC):
    return " ".join(moment.astimezone(zone).strftime(form) for moment in moments)


@pytest.mark.parametrize(
    ("kind", "value", "due"),
    [
        ("duration", " pt1,5s ", "2030-01-07T09:00:01.500Z"),
        ("duration", "P1Y2M3DT4H5M6S", "2031-03-10T13:05:06Z"),
        ("duration", "P2W", "2030-01-21T09:00Z"),
        ("duration", "P1.5D", "2030-01-08T21:00Z"),
        ("duration", "-P1DT1H", "2030-01-06T08:00Z"),
        ("duration", "R3/PT1H", "2030-01-07T10:00Z"),
        ("duration", timedelta(hours=1), "2030-01-07T10:00Z"),
        ("duration", NOW, "2030-01-07T09:00Z"),
        ("date", "2030-03-01", "2030-02-28T23:00Z"),
        ("date", date(2030, 3, 1), "2030-02-28T23:00Z"),
        ("date", "2030-07-01 12:13", "2030-07-01T10:13Z"),
        ("date", "2030-03-01T12:13:14+02", "2030-03-01T10:13:14Z"),
        ("date", "2030-03-01T12:00[Asia/Tokyo]", "2030-03-01T03:00Z"),
        ("date", "PT5M", "2030-01-07T09:05Z"),
    ],
)
def test_a_single_firing(kind, value, due):
    assert first_due(kind, value, NOW.astimezone(BERLIN)) == (datetime.fromisoformat(due), None)


@pytest.mark.parametrize(
    ("cycle", "form", "times"),
    [
        ("R3/PT10H", "%d-%H", "07-19 08-05 08-15"),
        ("R0/PT1H", "%H", ""),
        ("R3/2030-01-07T09:00Z/PT1H", "%H", "09 10 11"),
        ("R3/2030-01-07T07:30Z/PT1H", "%H:%M", "09:30"),
        ("R3/2020-01-01/P1D", "%d", ""),
        ("R/1970-01-01T00:00:07Z/PT15S", "%S", "07 22 37 52"),
        ("R/2030-01-31/P1M", "%m-%d", "01-31 02-28 03-31 04-30"),
        ("R2/P1D/2030-02-01", "%m-%d", "01-31 02-01"),
        ("R2/2030-02-01/2030-02-03", "%m-%d", "02-01 02-03"),
        ("R/P5000Y", "%Y", "7030"),
        ("0 0/20 9-10 * * ?", "%H:%M", "09:20 09:40 10:00 10:20"),
        ("0 0 9 ? * 1", "%a", "Sun Sun Sun Sun"),
        ("0 0 9 ? * 2-3,7 *", "%a", "Tue Sat Mon Tue"),
        ("0 0 9 ? * fri-mon", "%a", "Fri Sat Sun Mon"),
        ("0 9 * * 1", "%a", "Mon Mon Mon Mon"),
        ("0 0 22-1 * * ?", "%H", "22 23 00 01"),
        ("0 0 23/2 * * ?", "%d-%H", "07-23 08-23 09-23 10-23"),
        ("0 0 5-5 * * ?", "%H", "05 05 05 05"),
        ("0 0 0 L-3 * ?", "%m-%d", "01-28 02-25 03-28 04-27"),
        ("0 0 0 LW * ?", "%m-%d", "01-31 02-28 03-29 04-30"),
        ("0 0 0 1W JUN,SEP ?", "%y-%m-%d", "30-06-03 30-09-02 31-06-02 31-09-01"),
        ("0 0 0 ? * FRIL", "%m-%d", "01-25 02-22 03-29 04-26"),
        ("0 0 0 ? * 6#3", "%m-%d", "01-18 02-15 03-15 04-19"),
        ("0 0 0 29 2 ?", "%Y", "2032 2036 2040 2044"),
        ("0 0 0 1 1 ? 2026", "%Y", ""),
        ("0 0 0 1 1 ? 2080-2081", "%Y", "2080 2081"),
        ("0 0 0 30 2 ?", "%Y", ""),
        ("* * * 1 * FRI#3", "%Y", ""),
        ("@weekly", "%a", "Sun Sun Sun Sun"),
    ],
)
def test_a_cycle(cycle, form, times):
    assert shown(firings(cycle), form) == times


@pytest.mark.parametrize("cycle", ["0 30 2 * * ?", "R/2030-01-01T02:30/P1D"])
@pytest.mark.parametrize(
    ("start", "times"),
    [
        (datetime(2030, 3, 30, tzinfo=BERLIN), "30-02:30 31-03:30 01-02:30"),
        (datetime(2030, 10, 26, tzinfo=BERLIN), "26-02:30 27-02:30 28-02:30"),
    ],
)
def test_a_daily_timer_fires_once_a_day_over_both_clock_changes(cycle, start, times):
    assert shown(firings(cycle, start, 3), "%d-%H:%M", BERLIN) == times


@pytest.mark.parametrize("start", [datetime(2030, 3, 31, tzinfo=BERLIN), datetime(2030, 10, 27, tzinfo=BERLIN)])
@pytest.mark.parametrize(("cycle", "minutes"), [("0 0/20 * * * ?", 20), ("@hourly", 60), ("R/PT20M", 20)])
def test_a_frequent_timer_keeps_its_pace_over_both_clock_changes(start, cycle, minutes):
    expected = [start.astimezone(UTC) + timedelta(minutes=minutes * step) for step in range(1, 16)]
    assert firings(cycle, start, 15) == expected


def test_a_day_is_a_calendar_day_and_24_hours_are_not():
    noon = datetime(2030, 3, 30, 12, tzinfo=BERLIN)
    assert shown([to_datetime("P1D", noon), to_datetime("PT24H", noon)], "%H", BERLIN) == "12 13"
    assert parse_retry_cycle("P1D").delay(1, noon) == timedelta(hours=23)


@pytest.mark.parametrize("cycle", ["R/PT5M", "0 0/5 * * * ?"])
def test_missed_firings_collapse_and_an_early_one_is_not_repeated(cycle):
    _, rest = first_due("cycle", cycle, NOW)
    assert next_due(rest, NOW + timedelta(minutes=32))[0] == NOW + timedelta(minutes=35)
    assert next_due(rest, NOW)[0] == NOW + timedelta(minutes=10)


@seeded
@given(
    period=st.sampled_from(["PT7H", "P1D", "P1DT1H", "P1W", "P1M", "P1M1D"]),
    start=st.datetimes(datetime(2030, 1, 1), datetime(2031, 1, 1)),
    late=st.timedeltas(timedelta(), timedelta(days=200)),
)
def test_however_late_a_firing_is_the_next_is_on_the_grid(period, start, late):
    cycle, created = f"R40/{period}", start.replace(tzinfo=BERLIN)
    due, rest = first_due("cycle", cycle, created)
    expected = next((moment for moment in firings(cycle, created, 40) if moment > due + late), None)
    following = next_due(rest, (due + late).astimezone(BERLIN))
    assert (following and following[0]) == expected


@seeded
@given(st.timedeltas(timedelta(days=-9999), timedelta(days=9999)))
def test_a_printed_duration_reads_back(duration):
    assert parse_duration(to_text(duration)) == duration


@pytest.mark.parametrize(
    ("kind", "text", "fix"),
    [
        ("duration", "5 minutes", "did you mean PT5M"),
        ("duration", "P2H", "did you mean PT2H"),
        ("duration", "PT3D", "did you mean P3D"),
        ("duration", "PT", "write it like"),
        ("duration", "", "write it like"),
        ("duration", "P0.5M", "write it like"),
        ("duration", "P99999999D", "years 1 to 9999"),
        ("duration", "2030-01-01", "make the timer a date"),
        ("duration", "0 0 9 * * ?", "make the timer a cycle"),
        ("date", "01.03.2030", "write it like 2030-03-01"),
        ("date", "2030-02-30", "write it like 2030-03-01"),
        ("date", "R3/PT1H", "make the timer a cycle"),
        ("cycle", "PT5M", "did you mean R/PT5M"),
        ("cycle", "R3PT5M", "R3/PT10M"),
        ("cycle", "R/PT0S", "without a pause"),
        ("cycle", "daily", "R3/PT10M"),
        ("cycle", "0 0 25 * * ?", "the fields are second"),
        ("cycle", "0 0 9 ? * MONDAY", "not a weekday"),
        ("cycle", "0 R * * * ?", "the fields are second"),
    ],
)
def test_a_malformed_timer_is_refused_with_the_likely_fix(kind, text, fix):
    with pytest.raises(ExpressionError, match=fix):
        check_timer(kind, text)


@pytest.mark.parametrize("value", [None, 5, True, []])
def test_a_timer_needs_text_or_a_time(value):
    with pytest.raises(ExpressionError, match="neither a date nor a duration"):
        first_due("duration", value, NOW)


@pytest.mark.parametrize(
    ("text", "attempts", "minutes"),
    [
        ("R5/PT10M", 5, [10, 10, 10]),
        ("R0/PT1M", 1, [1, 1, 1]),
        ("R3/PT0S", 3, [0, 0, 0]),
        ("PT5M", 2, [5, 5, 5]),
        (" PT1M, PT20M ", 3, [1, 20, 20]),
    ],
)
def test_a_retry_cycle(text, attempts, minutes):
    plan = parse_retry_cycle(text)
    assert plan.attempts == attempts
    assert [plan.delay(failures, NOW) / timedelta(minutes=1) for failures in (1, 2, 3)] == minutes


@pytest.mark.parametrize("text", ["", "3", "R3", "R3/5M", "PT1M;PT2M", "-PT1M", "P500Y"])
def test_a_malformed_retry_cycle_is_refused(text):
    with pytest.raises(ExpressionError):
        parse_retry_cycle(text)


def test_numeric_weekdays_are_noticed():
    assert all(map(has_numeric_weekday, ["0 0 9 ? * 2-6", "0 0 9 ? * MON,6L *"]))
    assert not any(map(has_numeric_weekday, ["0 0 9 ? * FRI#3", "0 9 * * 1", "R/PT1M", "0 0 9 1 * ? 2030"]))
