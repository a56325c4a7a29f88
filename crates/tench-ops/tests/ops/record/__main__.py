"""Records TensorFlow's answers for the ops' tests into `../cases`.

usage: TF_ENABLE_ONEDNN_OPTS=0 python crates/tench-ops/tests/ops/record [FAMILY...]

Each `*_cases.py` here lists its `FAMILIES`: functions whose calls make one table each.
"""

import sys
from importlib import import_module
from pathlib import Path

import recorder

here = Path(__file__).resolve().parent
for source in sorted(here.glob("*_cases.py")):
    for family in import_module(source.stem).FAMILIES:
        if family.__name__ in sys.argv[1:] or not sys.argv[1:]:
            family()
            table = "\n".join(recorder.take_lines()) + "\n"
            (here.parent / "cases" / f"{family.__name__}.txt").write_text(table)
