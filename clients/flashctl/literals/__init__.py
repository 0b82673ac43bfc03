"""What a cell stands for, worked out one cell at a time.

A model reads its cells with these modules, and its Python export includes their source. So they
import only each other, NumPy and the standard library, and no two define the same name.
`flashctl.reading` applies the same patterns to whole columns of a file, with Arrow.
"""
