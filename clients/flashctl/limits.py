"""The stated limits. Anything past one is refused before the work starts."""

COLUMNS = 10_000
CATEGORIES = 50_000_000  # distinct texts in one stored column
POPULATION = 100_000
GENERATIONS = 100_000
FORMULA_CHARACTERS = 10_000
FORMULA_DEPTH = 100
MODEL_NODES = 5_000_000
MIN_ROWS = 10  # with a target, to train on
