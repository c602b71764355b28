"""The scikit-learn estimators: thin layers over a fitted procedure."""
