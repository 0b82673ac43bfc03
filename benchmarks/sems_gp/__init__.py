"""The experiment of SEMS-GP (Chu and Nguyen, 2018)."""
