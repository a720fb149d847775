"""The scenarios of ./dev stress, at a small size."""
import pytest

from stress import SCENARIOS, scenario
from stress.trial import Trial


@pytest.mark.parametrize("name", SCENARIOS)
def test_exeat_survives(world, name):
    scenario(name).run(world, Trial(world, full=False))
