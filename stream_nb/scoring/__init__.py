"""How counts are read: the scoring rules, priors, calibration and numeric attributes."""
