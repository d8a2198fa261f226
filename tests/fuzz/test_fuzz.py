from collections import Counter

from tests.fuzz.trial import text_for, trial


def test_fuzzed_files_give_a_program_or_a_diagnostic():
    outcomes = Counter(trial(text_for(seed)) for seed in range(500))
    assert outcomes["sound"] > 50, "too few files reach the plan"
    assert len(outcomes) > 15, "too few kinds of fault are met"
