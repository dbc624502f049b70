"""How a conversation reads in a real VS Code, and the prompts that begin in its editor."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.support.gemini import call, fail, held, read, say, shell, write
from tests.support.project import MODEL

pytestmark = pytest.mark.editor

LINES = "".join(f"line number {number}\n" for number in range(1, 41))
ANSWER = """\
See src/cart.txt:12:5, `src/cart.txt#L3-L4`, [the top](src/cart.txt:2) and `cart.txt` (line 7).
Also `my notes/to do.txt:9`, twin.txt:6, pkg/__init__.py:1 and gone.py:3.
It serves on localhost:8080 and example.com:8080 from 12:30, by `os.path`.

- [x] Read the cart
- [ ] Mend the total

```python
def total(items):  # in cents
    return sum(items) + 499 or "<b>free</b>"
```
"""
# The ratio of contrast that WCAG defines, with all the backgrounds behind the text laid over each other.
CONTRAST = """text => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const lightOf = colours => {
        for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(part => (part / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const style = getComputedStyle(text), behind = [];
    for (let box = text; box; box = box.parentElement) behind.unshift(getComputedStyle(box).backgroundColor);
    const back = lightOf([style.getPropertyValue("--vscode-editor-background"), ...behind]);
    const front = lightOf([style.color]);
    return Math.max(back / front, front / back);
}"""
LEGIBLE = 4.5


async def test_an_answer_reads_well(project, model, vscode, tmp_path):
    for name in ("src/cart.txt", "my notes/to do.txt", "a/twin.txt", "b/twin.txt", "pkg/__init__.py", "start.txt"):
        project.write(name, LINES)
    prices = {MODEL: {"input": 10, "output": 100}}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"cost": {"prices": prices}}}))
    await vscode.open("start.txt", settings={"workbench.colorTheme": "Dark Modern"})
    await vscode.open_chat()
    project.write("shot.png", await vscode.page.screenshot())

    await retries_share_one_line_and_the_meter_shows_cost(model, vscode)
    await code_has_the_themes_colours_and_task_lists_render(vscode, tmp_path)
    await references_are_links_and_a_missing_file_gets_a_plain_message(vscode)
    await a_finished_command_shows_its_end_and_exit_code(model, vscode)
    await a_tools_image_and_the_users_show(model, vscode)
    await vscode.page.screenshot(path=tmp_path / "cards.png")
    await an_answered_question_shows_the_question_and_a_plan_appears_once(model, vscode)
    await two_replies_in_a_row_stay_apart_and_a_button_leads_back_to_the_end(model, vscode)
    await a_narrow_bar_shows_the_files_name_and_the_current_step(project, model, vscode)
    await a_short_view_leaves_room_for_the_conversation(vscode)
    await high_contrast_themes_keep_words_legible_and_changes_marked(vscode)


async def retries_share_one_line_and_the_meter_shows_cost(model, vscode):
    model.will(*[fail(503, "UNAVAILABLE", "Busy.")] * 2, say(ANSWER))
    await vscode.prompt("Where is the total?")
    await vscode.until_said("in cents")

    await expect(vscode.chat.locator("blockquote")).to_have_text([re.compile(r"attempt 3 of")])
    await expect(vscode.chat.locator(".cost")).to_have_text(re.compile(r"<?\$\d+\.\d\d"))


async def code_has_the_themes_colours_and_task_lists_render(vscode, tmp_path):
    async def colours():
        parts = vscode.chat.locator(".code :is(pre, .hljs-keyword, .hljs-string, .hljs-number)")
        return set(await parts.evaluate_all("parts => parts.map(part => getComputedStyle(part).color)"))

    await expect(vscode.chat.locator(".hljs-string")).to_have_text('"<b>free</b>"')
    await expect(vscode.chat.locator(".task")).to_have_text(["Read the cart", "Mend the total"])
    await expect(vscode.chat.get_by_role("checkbox", checked=True)).to_have_count(1)
    dark = await colours()
    await vscode.page.screenshot(path=tmp_path / "dark.png")
    vscode.configure({"workbench.colorTheme": "Light Modern"})
    await vscode.chat.locator("body.vscode-light").wait_for()
    light = await colours()
    await vscode.page.screenshot(path=tmp_path / "light.png")
    assert (len(dark), len(light), dark & light) == (4, 4, set())


async def references_are_links_and_a_missing_file_gets_a_plain_message(vscode):
    def link(text):
        return vscode.chat.get_by_role("link", name=text, exact=True)

    async def expect_cursor(name, place):
        await vscode.editor(name).wait_for()
        await expect(vscode.page.locator("[id='status.editor.selection']")).to_contain_text(place)

    places = {
        "src/cart.txt:12:5": ("src/cart.txt", "Ln 12, Col 5"),
        "src/cart.txt#L3-L4": ("src/cart.txt", "(27 selected)"),
        "the top": ("src/cart.txt", "Ln 2,"),
        "cart.txt": ("src/cart.txt", "Ln 7,"),
        "my notes/to do.txt:9": ("to%20do.txt", "Ln 9,"),
    }
    others = ["twin.txt:6", "pkg/__init__.py:1", "gone.py:3"]
    await expect(vscode.chat.get_by_role("link")).to_have_text([*places, *others])
    for text, place in places.items():
        await link(text).click()
        await expect_cursor(*place)
    await link("twin.txt:6").press("Enter")
    await vscode.pick("b/twin.txt")
    await expect_cursor("b/twin.txt", "Ln 6,")
    await link("gone.py:3").click()
    await expect(vscode.page.locator(".notifications-toasts")).to_contain_text("There is no file gone.py.")


async def a_finished_command_shows_its_end_and_exit_code(model, vscode):
    for code in (3, 0):
        model.will(shell(f"seq 80; echo src/cart.txt:3{code}; exit {code}"), say(f"It gave {code}."))
        await vscode.prompt("Count.")
        await vscode.answer()
        await vscode.until_said(f"It gave {code}.")

        card = vscode.chat.locator(".card.execute").last
        await expect(card.get_by_role("link")).to_have_text(f"src/cart.txt:3{code}")
        await expect(card.get_by_role("link")).to_be_in_viewport()
        await expect(card.get_by_text(f"Exit code: {code}")).to_be_in_viewport()


async def a_tools_image_and_the_users_show(model, vscode):
    model.will(read("shot.png"), say("A window."), say("The same."))
    await vscode.prompt("Look at the shot.")
    await vscode.until_said("A window.")
    await expect(vscode.chat.locator(".card img")).to_have_js_property("naturalWidth", 1280)

    await vscode.paste_image()
    await vscode.chat.locator(".chip").wait_for()
    await vscode.prompt("And this?")
    await vscode.until_said("The same.")
    await expect(vscode.chat.locator(".user").last).to_have_text("And this?")
    await expect(vscode.chat.locator(".user img")).not_to_have_js_property("naturalWidth", 0)


async def an_answered_question_shows_the_question_and_a_plan_appears_once(model, vscode):
    def write_the_plan(request):
        folder = re.search(r"Markdown file in (\S+), then", request.results[-1])[1]
        return write(f"{folder}/orders.md", "# Orders\n\nKeep orders in a table.\n")

    options = [{"label": "SQLite"}, {"label": "Files"}]
    model.will(
        call("ask_user", questions=[{"header": "Store", "question": "Where should orders go?", "options": options}]),
        call("write_todos", todos=[{"description": "Draw the schema", "status": "in_progress"}]),
        call("enter_plan_mode"),
        write_the_plan,
        call("exit_plan_mode", plan_filename="orders.md"),
        say("Starting."),
    )
    await vscode.prompt("Store orders.")
    await vscode.chat.get_by_label("SQLite").check()
    await vscode.answer(vscode.button("Submit"))
    await expect(vscode.chat.locator(".card .body", has_text="Where should orders go?")).to_contain_text("SQLite")

    await vscode.answer(vscode.chat.locator(".asking", has_text="Switch to plan mode").locator(".primary"))
    await vscode.button("Approve, and ask before edits").wait_for()
    await expect(vscode.chat.get_by_text("Keep orders in a table.")).to_have_count(1)
    await vscode.answer(vscode.button("Approve, and ask before edits"))
    await vscode.until_said("Starting.")
    await expect(vscode.chat.get_by_text("Keep orders in a table.")).to_have_count(1)
    await expect(vscode.chat.get_by_text("Draw the schema")).to_have_count(1)
    await expect(vscode.chat.get_by_text("Update the plan")).to_have_count(0)


async def two_replies_in_a_row_stay_apart_and_a_button_leads_back_to_the_end(model, vscode):
    model.will(write("broken.json", "{,}"), say("Written."), say("Its error stays."))  # the model is told of the error
    await expect(vscode.button("Stop")).to_be_hidden()
    await vscode.prompt("Write it.")
    await vscode.answer()
    last = vscode.chat.get_by_text("Its error stays.", exact=True)
    await expect(last).to_be_in_viewport()

    await vscode.chat.get_by_role("log").evaluate("log => log.scrollTo(0, 0)")
    await vscode.button("Go to the end").click()
    await expect(last).to_be_in_viewport()


async def a_narrow_bar_shows_the_files_name_and_the_current_step(project, model, vscode):
    deep = project.write("a folder with a long name/and another inside it/deep.txt", LINES)
    todos = [{"description": f"Step {n}", "status": "completed" if n < 15 else "in_progress"} for n in range(1, 16)]
    model.will(read(deep), call("write_todos", todos=todos), say("Nearly there."))
    await expect(vscode.button("Stop")).to_be_hidden()
    await vscode.prompt("Go on.")
    await vscode.until_said("Nearly there.")

    name = vscode.chat.get_by_text("/deep.txt", exact=True)
    assert await name.evaluate("name => name.scrollWidth <= name.clientWidth")
    await expect(name).to_be_in_viewport()
    await expect(vscode.chat.get_by_text("Step 15")).to_be_in_viewport()


async def a_short_view_leaves_room_for_the_conversation(vscode):
    usual = vscode.page.viewport_size
    await vscode.prompt_box.fill("A line\n" * 10)
    await vscode.page.set_viewport_size({**usual, "height": 400})

    await expect(vscode.prompt_box).to_have_css("height", "44px")
    await expect(vscode.chat.get_by_text("Step 15")).to_be_in_viewport()
    for needed in (vscode.button("Send"), vscode.chat.get_by_text("Nearly there.")):
        await expect(needed).to_be_in_viewport(ratio=0.9)
    await vscode.page.set_viewport_size(usual)


async def high_contrast_themes_keep_words_legible_and_changes_marked(vscode):
    await vscode.chat.locator(".diff > button", has_text="broken.json").click()
    mark = vscode.editor("broken.json").locator(".view-overlays [class*=TextEditorDecorationType]").first
    for theme, kind in (("Default High Contrast", "contrast"), ("Default High Contrast Light", "contrast-light")):
        vscode.configure({"workbench.colorTheme": theme})
        await vscode.chat.locator(f"body[data-vscode-theme-kind=vscode-high-{kind}]").wait_for()
        for text in (".user", ".markdown :is(code a, a code)"):
            assert await vscode.chat.locator(text).first.evaluate(CONTRAST) > LEGIBLE, (theme, text)
        opaque = re.compile(r"^rgb\(")
        await expect(vscode.chat.locator(".diff .added").last).to_have_css("border-left-color", opaque)
        await expect(mark).to_have_css("border-bottom-color", opaque)
        await expect(mark).to_have_css("border-bottom-style", "dashed")


async def test_fix_explain_and_change_begin_in_the_editor(project, model, vscode):
    async def choose(item):
        """A menu takes no click until the mouse has moved over it."""
        await item.hover(force=True, position={"x": 40, "y": 8})
        await item.click(delay=200)

    async def code_action(title):
        await vscode.press("Control+.")
        await choose(vscode.page.locator(".action-widget .monaco-list-row", has_text=title))

    project.write("data.json", '{\n"apples": [1],\n"pears": 2\n}\n')
    await vscode.open("data.json")
    await vscode.press("ArrowDown", "End", "ArrowLeft", "ArrowLeft")
    await vscode.type(" 7")
    await vscode.page.locator(".squiggly-error").wait_for(state="attached")

    model.will(reply := held(say("A comma is missing"), say(".")))
    await code_action("Fix with acp-server")
    await vscode.until_said("A comma is missing")
    assert "Line 2: Expected comma" in model.turns[-1].text
    assert '"apples": [1 7],' in model.turns[-1].text

    model.will(say("It counts pears."))
    await vscode.editor("data.json").get_by_text("pears").dblclick()
    await vscode.editor("data.json").get_by_text("pears").click(button="right")
    await choose(vscode.page.get_by_role("menuitem", name="Explain"))
    await vscode.until_said("It counts pears.")
    assert "Explain @" in model.turns[-1].text
    assert "\npears\n" in model.turns[-1].text
    assert "Expected comma" not in model.turns[-1].text, "a running turn is left to itself"
    assert not reply.abandoned
    reply.release()

    model.will(say("Plums it is."))
    await vscode.editor("data.json").get_by_text("pears").dblclick()
    await code_action("Change with acp-server…")
    await expect(vscode.page.locator(".quick-input-widget")).to_contain_text("What should change in data.json:3?")
    await vscode.type("Make it plums\n")
    await vscode.until_said("Plums it is.")
    assert re.search(r"Change @\S*data.json\S*\nMake it plums", model.turns[-1].text)

    await vscode.command("acp-server: Fix This Problem")
    await expect(vscode.page.locator(".notifications-toasts")).to_contain_text("There is no problem on this line.")
