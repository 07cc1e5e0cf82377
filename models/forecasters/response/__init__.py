"""The hydrological response model.

    a station's increment = its scale × sensitivity(time) × (creep + softplus(load))
    load = Σ weight × feature − threshold

`outlook` gives the drivers' likely futures, `features` turns drivers into features, and `fit`
finds the parameters. `slope_response` joins the three for a site's stations.
"""
