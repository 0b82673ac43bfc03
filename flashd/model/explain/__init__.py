"""What a model has learnt: each row's contributions, and each column's effect."""
