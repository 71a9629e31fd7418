"""The joint model of antibody kinetics and the hazard of infection."""
