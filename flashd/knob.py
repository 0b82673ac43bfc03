import os


def K(n: str, d: float) -> float:
    return float(os.environ.get("K_" + n, d))
