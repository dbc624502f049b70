"""Whether a command line runs a version-control tool. Pure."""

import re

_PROGRAMS = (
    r"git(-[a-z-]+)?|gh|glab|hub|gt|stg|hg|sl|jj|svn|bzr|brz|cvs|p4|fossil|darcs|pijul|repo|pre-commit|lint-staged"
)


def runs_version_control(line: str) -> bool:
    """`grep git notes.txt` does not. Where the line cannot be understood, naming one is enough."""
    if not re.search(rf"(?<![\w.-])({_PROGRAMS})(?![\w.-])", re.sub(r"""['"\\]""", "", line)):
        return False
    from acp_server.policy.shell import analyse

    analysis = analyse(line)
    forms = (form for command in analysis.commands for form in command.disguises)
    return bool(analysis.doubt) or any(re.match(rf"({_PROGRAMS})( |$)", form) for form in forms)
