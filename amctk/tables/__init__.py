"""Users' tables: reading files and frames, turning columns into numbers, and writing results.

A file's cells are found by `layout` or `sheets`, and typed by `reading`. A frame comes in through `frames`.
Either way, `text` decides what a column of text means, with `numbers`, `dates` and `clocks`, and `encoding`
plans the `columns` that a procedure sees.
"""
