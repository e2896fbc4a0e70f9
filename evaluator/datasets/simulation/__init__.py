"""Simulates scenes in the manner of RealSSA-Sim. docs/dataset-simulation.md gives the method."""
