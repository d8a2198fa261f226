"""Every kind of fault that a file can have. docs/errors.md explains each."""

from enum import StrEnum


class Code(StrEnum):
    UNREADABLE_FILE = "unreadable-file"
    SYNTAX = "syntax"
    UNMATCHED_BRACKET = "unmatched-bracket"
    LIMIT = "limit"

    DUPLICATE_NAME = "duplicate-name"
    UNKNOWN_NAME = "unknown-name"
    UNKNOWN_FUNCTION = "unknown-function"
    WRONG_ARGUMENTS = "wrong-arguments"
    RECURSION = "recursion"
    WRONG_KIND = "wrong-kind"
    NOT_CONSTANT = "not-constant"
    BAD_CONSTANT = "bad-constant"

    BAD_RELATION = "bad-relation"
    UNKNOWN_OPTION = "unknown-option"
    BAD_OPTION = "bad-option"

    UNKNOWN_AXIS = "unknown-axis"
    UNBOUND_INDEX = "unbound-index"
    UNUSED_INDEX = "unused-index"
    WRONG_AXIS = "wrong-axis"
    BAD_SUBSCRIPT = "bad-subscript"
    BAD_RANGE = "bad-range"
    INDEX_AS_POSITION = "index-as-position"
    NO_SPACING = "no-spacing"
    BAD_DERIVATIVE = "bad-derivative"

    UNKNOWN_UNIT = "unknown-unit"
    AMBIGUOUS_UNIT = "ambiguous-unit"
    UNIT_MISMATCH = "unit-mismatch"
    TEMPERATURE_SCALE = "temperature-scale"
    CONVERTED_TWICE = "converted-twice"

    UNUSED_INPUT = "unused-input"
    NOT_CONVERTED = "not-converted"
    ALWAYS_TRUE = "always-true"
    NEVER_TRUE = "never-true"
    CONTRADICTION = "contradiction"
    OUTSIDE_DOMAIN = "outside-domain"
    DROWNED_TERM = "drowned-term"
