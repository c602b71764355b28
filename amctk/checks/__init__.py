"""The contract that each kind of component must keep, as small named checks.

They need neither pytest nor hypothesis, so the engine can run the cheap ones before it trains.
`amctk.testing` runs all of them on generated cases.
"""
