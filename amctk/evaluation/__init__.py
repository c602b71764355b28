"""Measuring estimators: risk by simulation, real tables, worst cases, and reports."""
