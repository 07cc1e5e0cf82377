"""The simulator of made-up slopes, whose truth is known.

A `slope.Slope` describes how the ground moves, under which `weather.Climate`, and which
`instrument.Instrument` reads it. `synthetic` (the demo), `kinds` and `run_ups` hold the presets.
"""
