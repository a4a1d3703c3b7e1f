"""A seeded waiting list of any size, whose true risks are known."""

from waitlist.research.simulation.settings import PRESETS, SimulationSettings
from waitlist.research.simulation.simulated_list import SimulatedList, simulate

__all__ = ["PRESETS", "SimulatedList", "SimulationSettings", "simulate"]
