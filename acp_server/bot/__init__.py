"""The repository bot: a Pulse that tends a GitHub repository, and a Brain that improves it."""

#: The bot's files, in the user's repository.
FOLDER = ".acp-bot"
MENTION = "@acp-bot"
#: The values of GitHub's `author_association` that make a maintainer.
MAINTAINERS = frozenset({"OWNER", "MEMBER", "COLLABORATOR"})
