"""What becomes of a row, and why. A fault costs only the rows that it touches."""

from enum import IntEnum, auto

from slopecast.models.findings import Severity
from slopecast.models.record.screening import EXCLUDED


class State(IntEnum):
    """What is known of a row. Of several cells that make one value, the latest state counts."""

    READ = 0
    BLANK = auto()
    MISSING = auto()  # Marked so, by a word or by `missing`.
    # Set aside for its value.
    CODE = auto()
    OUT_OF_RANGE = auto()
    CONFLICT = auto()
    UNREADABLE = auto()
    # Set aside, with its station or its time in doubt too.
    NAMELESS = auto()
    OVERLONG = auto()
    FUTURE = auto()
    TOO_EARLY = auto()
    UNDATED = auto()
    CUT_OFF = auto()
    # Set aside by the user.
    EXCLUDED = auto()
    # Another row stands for its station and time.
    REPEATED = auto()  # With the same value, in the same file.
    OVERRULED = auto()  # With another value, in the same file.
    CORRECTED = auto()  # With another value, in a later file.
    DROPPED = auto()  # Nothing is lost with it, so nothing is said.


FIRST_YEAR = 1900
ABSENT = [State.BLANK, State.MISSING]
# Rows whose station and time can be trusted, so that they can be compared with others.
PLACED = [state for state in State if state < State.NAMELESS]

# The name of each fault, and what is said of a row that has it. `Rows.say` fills in the fields.
FAULTS = {
    State.CODE: (
        "over-range code",
        "{cell}: {text} is a logger's over-range code. Check the sensor; if the code only means "
        "no reading, list it under `missing`.",
    ),
    State.OUT_OF_RANGE: (
        "out of range",
        "{cell}: {value:.10g} {unit} is not a possible {quantity}. Correct it or `unit`, or list "
        'it under `missing`. For coordinates, set `values = "positions"`.',
    ),
    State.CONFLICT: (
        "conflicting values",
        "{cell}: another row gives another value than {value:.10g} for {date}. Correct one, or "
        'set `duplicates = "last"`. If the clocks went back, set `timezone`; if the rows are '
        "different stations', set `station_column` or `station`.",
    ),
    State.UNREADABLE: (
        "unreadable cell",
        "{cell}: {text} is not a number. Correct it, or list it under `missing`.",
    ),
    State.NAMELESS: ("no station", "{cell}: the station is blank. Name it."),
    State.OVERLONG: (
        "more cells than the header",
        "{cell}: the row has more cells than the header. Put numbers that hold a comma in quotes.",
    ),
    State.FUTURE: (
        "dated in the future",
        "{cell}: the row is dated {date}, which is in the future. Correct the date, the logger's "
        "clock or `timezone`.",
    ),
    State.TOO_EARLY: (
        f"dated before {FIRST_YEAR}",
        "{cell}: the row is dated {date}. Correct the year.",
    ),
    State.UNDATED: (
        "unreadable date",
        "{cell}: {text} is not a date. Correct it, or set `date_format`.",
    ),
    State.CUT_OFF: (
        "line cut off",
        "{cell}: the file breaks off here. Unless it is still being written, copy it again.",
    ),
}
# The values of the column `set_aside`, which `readings` shows as the row's status.
SET_ASIDE = {state: f"set aside: {name}" for state, (name, _) in FAULTS.items()} | {
    State.EXCLUDED: EXCLUDED
}
# For a row that gives way to another: its expectation's name, and its finding.
REPLACEMENTS: dict[State, tuple[str, str, Severity, str]] = {
    State.CORRECTED: (
        "overlapping files agree",
        "correction",
        "warning",
        "{kept_cell} corrects the value of {date} from {value:.10g} ({cell}) to {kept_value:.10g}.",
    ),
    State.OVERRULED: (
        "no row is overruled",
        "duplicate",
        "warning",
        "{cell} gives {value:.10g} for {date}, but {kept_cell} gives {kept_value:.10g}. The later "
        "is taken.",
    ),
    State.REPEATED: (
        "no row is repeated",
        "duplicate",
        "note",
        "{cell} is repeated, and counts once.",
    ),
}
# The values of the column `left_out`, for rows that `readings` does not list.
LEFT_OUT = {state: state.name.lower() for state in (State.MISSING, *REPLACEMENTS)}


def are_stray(odd: int, regular: int) -> bool:
    """Whether the distinct cells that break a column's form are slips, not a second form."""
    return odd <= 2 and regular >= 3 * odd
