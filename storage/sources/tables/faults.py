"""What a row holds, and why it is set aside. A fault costs only the rows that it touches."""

from enum import IntEnum


class State(IntEnum):
    """Of two cells that make one value, the later state here counts."""

    READ = 0
    BLANK = 1
    MISSING = 2  # Marked so, by a word or by `missing`.
    # From here on, the row is set aside.
    CODE = 3
    OUT_OF_RANGE = 4
    CONFLICT = 5
    UNREADABLE = 6
    # From here on, its station or its time is in doubt too, so it is compared with no other row.
    NAMELESS = 7
    OVERLONG = 8
    FUTURE = 9
    TOO_EARLY = 10
    UNDATED = 11
    CUT_OFF = 12
    EXCLUDED = 13


FIRST_YEAR = 1900

# The name of each fault, and what is said of a cell that has it.
FAULTS = {
    State.CODE: (
        "over-range code",
        "`{text}` is a logger's over-range code. Check the sensor; if the code only means no "
        "reading, list it under `missing`.",
    ),
    State.OUT_OF_RANGE: (
        "out of range",
        "{value:.10g} {unit} is not a possible {quantity}. Correct it or `unit`, or list it under "
        '`missing`. For coordinates, set `values = "positions"`.',
    ),
    State.CONFLICT: (
        "conflicting values",
        "another row gives another value than {value:.10g} for {date}. Correct one, or set "
        '`duplicates = "last"`. If the clocks went back, set `timezone`; if the rows are different '
        "stations', set `station_column` or `station`.",
    ),
    State.UNREADABLE: (
        "unreadable cell",
        "`{text}` is not a number. Correct it, or list it under `missing`.",
    ),
    State.NAMELESS: ("no station", "the station is blank. Name it."),
    State.OVERLONG: (
        "more cells than the header",
        "the row has more cells than the header. Put numbers that hold a comma in quotes.",
    ),
    State.FUTURE: (
        "dated in the future",
        "the row is dated {date}, which is in the future. Correct the date, the logger's clock or "
        "`timezone`.",
    ),
    State.TOO_EARLY: (f"dated before {FIRST_YEAR}", "the row is dated {date}. Correct the year."),
    State.UNDATED: ("unreadable date", "`{text}` is not a date. Correct it, or set `date_format`."),
    State.CUT_OFF: (
        "line cut off",
        "the file breaks off in this line. Unless it is still being written, copy it again.",
    ),
}
# What `readings` shows as the row's status, in the order of the states.
REASONS = [*(f"set aside: {name}" for name, _ in FAULTS.values()), "excluded in the site file"]


def are_stray(odd: int, regular: int) -> bool:
    """Whether the distinct cells that break a column's form are slips, not a second form."""
    return odd <= 2 and regular >= 3 * odd
