"""Writes the rows of a folder of Parquet again, with PyArrow's defaults. The arguments are the two folders."""

import sys
from pathlib import Path

from pyarrow.parquet import read_table, write_table

source, target = map(Path, sys.argv[1:])
target.mkdir()
write_table(read_table(sorted(source.glob("*.parquet"))).replace_schema_metadata(), target / "0.parquet")
