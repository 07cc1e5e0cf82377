"""The simulator of made-up slopes, whose truth is known.

A `slope.Slope` describes how the ground moves, under which `weather.Climate`, and which
`instrument.Instrument` reads it. `synthetic` (the demo) and `kinds` hold its presets.
`run_ups` holds laws of movement towards failure, which the same instrument reads.
"""
