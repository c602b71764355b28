"""Measuring estimators: `evaluating` on fixed scenarios, `auditing` for worst cases, and `measuring` under both."""
