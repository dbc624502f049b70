"""docs/limits.md against the constants that it names."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"\|.*\| (?P<number>[\d,]+) ?(?P<unit>\w*) \|[^|]+\| `(?P<module>[\w.]+)\.(?P<name>\w+)` \|")
TIMEOUT = re.compile(r"\| (?P<seconds>[\d,.]+) s \| `(?P<module>[\w.]+)\.(?P<name>\w+_SECONDS)` \|")
UNITS = {"kB": 10**3, "MB": 10**6, "KiB": 2**10, "MiB": 2**20}


def value_of(module, name):
    """From the source, since importing all these modules takes seconds."""
    package = ROOT if module.startswith(("ide_companion.", "sandbox.")) else ROOT / "acp_server"
    source = (package / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
    found = re.search(rf"^{name} = ([\d_. *]+)", source, re.MULTILINE)
    return found and eval(found[1])


def test_each_number_in_the_table_is_its_constants():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    table = page.partition("\n## ")[0]
    _heading, _rule, *lines = [line for line in table.splitlines() if line.startswith("|")]
    assert lines
    for line in lines:
        row = ROW.fullmatch(line)
        assert row, line
        stated = int(row["number"].replace(",", "")) * UNITS.get(row["unit"], 1)
        assert stated == value_of(row["module"], row["name"]), line


def test_each_fixed_timeout_is_its_constants():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    table = page.partition("These are fixed.")[2].partition("\n## ")[0]
    _heading, _rule, *lines = [line for line in table.splitlines() if line.startswith("|")]
    assert lines
    for line in lines:
        row = TIMEOUT.search(line)
        assert row, line
        assert float(row["seconds"].replace(",", "")) == value_of(row["module"], row["name"]), line


def test_each_row_has_a_trial():
    """From the source again. The trials themselves take minutes."""
    rows = ROW.finditer((ROOT / "docs" / "limits.md").read_text(encoding="utf-8"))
    areas = (ROOT / "tests" / "benchmarks" / "limits" / "areas").glob("*.py")
    tried = {name for area in areas for name in re.findall(r'@trial\("([\w.]+)"', area.read_text(encoding="utf-8"))}
    assert tried == {f"{row['module']}.{row['name']}" for row in rows}
