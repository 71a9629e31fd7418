"""How an antibody response rises and wanes."""
