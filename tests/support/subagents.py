"""Definitions of subagents, and the model's calls that concern them."""

from tests.support.gemini.replies import call


def define(project, name="scout", fields="", folder="~/.gemini/agents", role="You scout."):
    return project.write(f"{folder}/{name}.md", f"---\nname: {name}\ndescription: Looks\n{fields}\n---\n{role}\n")


def invoke(name="scout", prompt="Look."):
    return call("invoke_agent", agent_name=name, prompt=prompt)


def complete(result):
    return call("complete_task", result=result)
