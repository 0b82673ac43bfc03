"""The stated limits. Anything past one is refused before the work starts."""

COLUMNS = 10_000
CATEGORIES = 50_000_000  # distinct texts in one stored column
POPULATION = 100_000
GENERATIONS = 100_000
WIDTH = 4_096
FORMULA_CHARACTERS = 10_000
FORMULA_DEPTH = 100
FORMULA_NODES = 200  # that a search may be allowed
FORM_CONSTANTS = 128
MODEL_NODES = 5_000_000
MODEL_STEPS = 50_000
MODEL_FEATURES = 200_000
EXPORT_NODES = 1_000_000
EXPORT_CHARACTERS = 200_000_000  # of names, as often as a formula repeats them
MISSING_CHARACTERS = 10_000  # of all the cells that are named as missing, one after another
MIN_ROWS = 4  # with a target, to train on
MIN_SPLIT_ROWS = 10  # where some must be held out
NAME_CHARACTERS = 128  # of a job or a dataset
MESSAGE_BYTES = 256 * 2**20  # one gRPC message; streams may hold any number
RUNNING_JOBS = 4  # the others wait their turn
QUEUED_JOBS = 1_000
STREAMS = 512  # open at one address: uploads, watches, waits and streamed predictions
UPLOADS = 16  # at once
ROW_BYTES = 16 << 20  # of one row of a text file
CALLS = 4_096  # in progress at one address, streams included
