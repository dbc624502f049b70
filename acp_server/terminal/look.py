"""The colours, keys and plainness that settings and variables ask for."""

from collections.abc import Mapping
from dataclasses import dataclass

from rich.style import Style
from rich.syntax import ANSISyntaxTheme, SyntaxTheme

from acp_server.base.values import value_type
from acp_server.config.settings import Settings


@value_type
class Palette:
    """Styles, as rich spells them."""

    accent: str
    faint: str
    good: str
    bad: str
    warning: str
    added: str
    removed: str
    syntax: str | SyntaxTheme  # or the name of one of Pygments'
    menu: str  # these two as prompt_toolkit spells them
    menu_choice: str


_TOKENS = {"Comment": "#808080", "Keyword": "#af5fd7", "Literal": "#00875f", "Name.Function": "#0087d7"}
_NEUTRAL_SYNTAX = ANSISyntaxTheme({tuple(name.split(".")): Style(color=colour) for name, colour in _TOKENS.items()})
PALETTES = {
    # Middle tones, for a background that we do not know.
    "neutral": Palette(
        *("#0087d7", "#808080", "#00875f", "#d75f5f", "#d75f00", "#00875f", "#d75f5f"),
        *(_NEUTRAL_SYNTAX, "", "reverse"),
    ),
    "ansi": Palette("cyan", "dim", "green", "red", "yellow", "green", "red", "ansi_light", "", "reverse"),
    "dark": Palette(
        *("#5fafff", "#949494", "#87d787", "#ff8787", "#ffd75f", "#afffaf on #005f00", "#ffd7d7 on #5f0000"),
        *("github-dark", "#d0d0d0 bg:#303030", "#000000 bg:#5fafff"),
    ),
    "light": Palette(
        *("#005faf", "#6c6c6c", "#008700", "#af0000", "#af5f00", "#005f00 on #d7ffd7", "#870000 on #ffd7d7"),
        *("xcode", "#262626 bg:#e4e4e4", "#ffffff bg:#005faf"),
    ),
}
# Gemini CLI's themes that do not say in their names which they are.
_LIGHT = ("google code", "xcode")
_DARK = ("atom one", "ayu", "default", "dracula", "github", "holiday", "shades of purple", "tokyo night")


@dataclass
class Look:
    theme: str = "neutral"
    has_colour: bool = True
    is_plain: bool = False  # for a screen reader: no styles, no symbols, and nothing that moves
    has_vi_keys: bool = False

    @property
    def palette(self) -> Palette:
        return PALETTES[self.theme if self.has_colour else "ansi"]


def look_for(settings: Settings, env: Mapping[str, str], *, screen_reader: bool) -> Look:
    is_plain = screen_reader or settings.ui.accessibility.screen_reader
    has_colour = not (is_plain or env.get("NO_COLOR"))
    return Look(theme_named(settings.ui.theme), has_colour, is_plain, settings.general.vim_mode)


def theme_named(name: str) -> str:
    name = " ".join(name.lower().split())
    if name.startswith("ansi"):
        return "ansi"
    if "light" in name.split() or name in _LIGHT:
        return "light"
    return "dark" if "dark" in name.split() or name in _DARK else "neutral"
