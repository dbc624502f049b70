"""What a search would pass over: links, which it names, and ignored files, which `.geminiignore` can bring back."""

import pytest

from acp_server.features.files.search import GLOB, GREP_SEARCH, LIST_DIRECTORY

IGNORED = ["a.log", "keep.log", "gen/a.md", "build/report.md", "build/b.md", "node_modules/lib/a.md", "src/gen/c.md"]


@pytest.mark.parametrize(
    ("rules", "back"),
    [
        ("!keep.log", ["keep.log"]),
        ("!gen/", ["gen/a.md", "src/gen/c.md"]),
        ("!build/report.md", ["build/report.md"]),
        ("!node_modules/lib/", ["node_modules/lib/a.md"]),
        ("!gen/\nc.md", ["gen/a.md"]),
        ("*\n!*/\n!*.md", []),
    ],
)
async def test_geminiignore_brings_back_what_git_ignores(desk, rules, back):
    desk.save(dict.fromkeys(IGNORED, "otter\n") | {".gitignore": "*.log\ngen/\nbuild/\n", ".geminiignore": rules})
    for tool, args in ((GLOB, {"pattern": "**/*.{md,log}"}), (GREP_SEARCH, {"pattern": "otter", "names_only": True})):
        assert sorted(set(await desk.call(tool, **args)).intersection(IGNORED)) == back
    listed = {name.removesuffix("/") for name in await desk.call(LIST_DIRECTORY)}
    tops = [{name.partition("/")[0] for name in names} - {"src"} for names in (IGNORED, back)]
    assert listed & tops[0] == tops[1]


@pytest.mark.parametrize("pattern", ["web/ui/*.ts", "web/**/button.ts", "web/*/*.ts"])
async def test_a_glob_that_finds_nothing_names_the_link_in_its_way(desk, pattern):
    desk.save({"packages/ui/button.ts": "", "web/main.js": ""})
    for name in ("web/ui", "other"):
        (desk.root / name).symlink_to(desk.root / "packages/ui")
    assert "dir_path: web/ui]" in (await desk.call(GLOB, pattern=pattern))[1]
    assert await desk.glob("*.ts", dir_path="web/ui") == ["web/ui/button.ts"]
