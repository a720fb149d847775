"""Attempts to break exeat. Each scenario is a module with a function run(world, trial)."""
import importlib
from types import ModuleType

SCENARIOS = ("idle", "sandboxes", "endurance", "growth", "floods", "origins", "resolvers", "kills",
             "allocation")


def scenario(name: str) -> ModuleType:
    return importlib.import_module(f"stress.{name}")
