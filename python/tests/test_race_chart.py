import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

SCRIPT = Path(__file__).parents[2] / "scripts/race_chart.py"
TABLE = """\
| model | input | unit | tench | xla | litert | ratio |
|---|---|---|---|---|---|---|
| a<b> | 1x8 | ms | 1 | 9 | 4 | 4.00 |
| slow | 2x8 | ms | 4 | 2 | - | 0.50 |
| alone | 1 | ms | 4 | - | - | nan |
| broken | 1 | ms | - | 3 | - | 0.00 |
ms: geomean 1.41, worst 0.50
"""


def chart(table):
    return subprocess.run([sys.executable, SCRIPT], input=table.encode(), capture_output=True)


def test_bars_leave_the_even_line_by_the_logarithm_of_their_ratio():
    svg = ElementTree.fromstring(chart(TABLE).stdout)
    lead, loss = (svg.find(f"*[@class='{style}']").attrib for style in ["leads", "trails"])
    assert float(lead["width"]) == 2 * float(loss["width"])
    assert lead["x"] == svg.find("*[@class='even']").get("x1")
    assert float(loss["x"]) < float(lead["x"])
    captions = {"a<b> 1x8", "4.00× litert", "0.50× xla", "no peer answered", "tench did not answer"}
    assert captions <= {element.text for element in svg}


def test_a_damaged_table_is_refused_with_its_line():
    outcome = chart(TABLE.replace("| 4 | 2 |", "| 4 |"))
    assert (outcome.returncode, outcome.stdout) == (1, b"")
    assert b"line 4: expected 7 cells, got 6" in outcome.stderr
