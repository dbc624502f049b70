"""`experimental`."""

from typing import Annotated

from pydantic import Field

from acp_server.config.sections.base import Section, Trimmed


class GemmaClassifier(Section):
    host: Annotated[Trimmed, Field(pattern=r"^https?://\S+$")] = "http://localhost:9379"
    model: Annotated[Trimmed, Field(min_length=1)] = "gemma3-1b-gpu-custom"


class GemmaModelRouter(Section):
    enabled: bool = False
    classifier: GemmaClassifier = GemmaClassifier.model_construct()


class Experimental(Section):
    auto_memory: bool = False
    context_management: bool = False
    direct_web_fetch: bool = False
    enable_agents: bool = True
    gemma_model_router: GemmaModelRouter = GemmaModelRouter.model_construct()
    generalist_profile: bool = False
    task_tracker: bool = False
