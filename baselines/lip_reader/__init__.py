"""The memory-prompted lip reader of Luo, Wang, Yang, Ni and Shan (2026)."""
