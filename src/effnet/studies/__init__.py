"""Compound scaling as a tool: budgets, searches and the paper's studies."""
