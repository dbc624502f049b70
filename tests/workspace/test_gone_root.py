from tests.support.gemini import call, read, say, shell


async def test_every_tool_says_that_the_workspace_folder_has_gone(launch, model, project):
    editor = await launch(mode="yolo")
    project.root.rename(project.root.with_name("moved"))
    searches = call("glob", pattern="*"), call("grep_search", pattern="a"), call("list_directory", dir_path=".")
    model.will(read("a.txt"), shell("ls"), *searches, say("Done."))
    await editor.prompt("Look around.")

    assert model.turns[-1].text.count("has been moved or deleted") == 5
    assert not project.root.exists()
