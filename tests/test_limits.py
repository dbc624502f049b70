"""docs/limits.md against the constants that it names."""

import re
from pathlib import Path

from tests.benchmarks.limits.table import mismatches, rows

ROOT = Path(__file__).parents[1]
#: The page gives every size in kB or MB, and says that some count in 1,024s.
SIZES = {"kB": (10**3, 2**10), "MB": (10**6, 2**20)}


def value_of(constant):
    """From the source, since importing all these modules takes seconds."""
    module, _, name = constant.rpartition(".")
    package = ROOT if module.startswith(("ide_companion.", "sandbox.")) else ROOT / "acp_server"
    source = (package / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
    found = re.search(rf"^{name} = ([\d_. *]+)", source, re.MULTILINE)
    return found and eval(found[1])


def test_each_number_in_the_tables_is_its_constants():
    for row in rows():
        factors = (1000,) if row["constant"].endswith("_MS") else SIZES.get(row["unit"], (1,))
        stated = float(row["number"].replace(",", ""))
        assert value_of(row["constant"]) in [stated * factor for factor in factors], row[0]


def test_each_row_has_a_trial():
    """From the source again. The trials themselves take minutes."""
    areas = (ROOT / "tests" / "benchmarks" / "limits" / "areas").glob("*.py")
    tried = {name for area in areas for name in re.findall(r'@trial\("([\w.]+)"', area.read_text(encoding="utf-8"))}
    assert mismatches(tried) == []
