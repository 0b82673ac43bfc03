"""The experiments of Flash (Arnaldo, Veeramachaneni and O'Reilly)."""
