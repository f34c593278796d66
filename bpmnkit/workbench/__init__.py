"""Check, play, explore and test a diagram with no code: the real engine, a manual clock, and stand-ins for the rest.

Nothing is imported here, since `check` must start without the engine.
"""
