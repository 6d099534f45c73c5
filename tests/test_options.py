"""One declaration gives an option its flag, its keyword, its check and its journal key."""

import argparse
import inspect
import json
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest
from msgspec import Meta

import fewbits
from fewbits.cli import flags
from fewbits.experiment.declaring import option
from fewbits.experiment.options import BestOptions


@dataclass(kw_only=True)
class Grown(BestOptions):
    """The options as a later version might have them."""

    warm_up: Annotated[int, Meta(ge=0, le=9)] = option(3, "N", "to discard", in_old_journals=0)


def test_a_new_option_gets_its_flag_and_its_check():
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    flags.add(parser, Grown)
    assert vars(parser.parse_args(["--warm-up", "5"])) == {"warm_up": 5}
    assert "to discard (default 3)" in parser.format_help()
    with pytest.raises(fewbits.UsageError, match="--warm-up must be a whole number from 0 to 9"):
        Grown(warm_up=10)


def test_a_journal_that_lacks_an_option_keeps_its_behaviour():
    assert Grown.from_journal(BestOptions().to_journal()).warm_up == 0
    assert Grown.from_journal(Grown().to_journal()).warm_up == 3


def test_a_journal_from_a_later_version_says_to_upgrade():
    with pytest.raises(fewbits.UsageError, match=r"warm_up\. Upgrade"):
        BestOptions.from_journal(Grown().to_journal())


def test_the_calls_show_their_keywords_with_types_and_defaults():
    parameters = inspect.signature(fewbits.best_arm).parameters
    assert next(iter(parameters)) == "board"
    assert parameters["confidence"].default == 0.95
    assert parameters["apply"].annotation is bool
    assert "pulls" in inspect.signature(fewbits.run).parameters
    with pytest.raises(TypeError, match="tolerence"):
        fewbits.best_arm(fewbits.emulate(), tolerence=1)


def test_numbers_may_be_numpys_and_whole_numbers_floats():
    options = BestOptions(max_pulls=1e6, seed=np.int64(3), range=np.array([0, 1]), arms=range(2))
    stored = json.loads(json.dumps(options.to_journal()))
    assert [stored[name] for name in ("max_pulls", "seed", "range", "arms")] == [
        1_000_000,
        3,
        [0, 1],
        ["0", "1"],
    ]


def test_checking_options_runs_no_code_of_the_users(tmp_path):
    codec = tmp_path / "codec.py"
    codec.write_text("raise RuntimeError('it ran')")
    options = BestOptions(codec=codec)
    with pytest.raises(fewbits.UsageError, match="it ran"):
        options.codec_module()
