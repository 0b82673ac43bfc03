import polars as pl


def in_polars_if_possible(frame):
    """The frame in Polars, in a list. Polars holds pandas' periods and intervals from 2.0 on."""
    return [pl.from_pandas(frame)] if int(pl.__version__.split(".")[0]) >= 2 else []
