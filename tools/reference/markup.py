"""Ansible's documentation markup, such as C(x) and M(a.b.c), as Markdown."""

from __future__ import annotations

import re
from typing import Any, Container

from antsibull_docs_parser import dom
from antsibull_docs_parser.parser import Context, parse

COLLECTION = "gpufleet.nvidia."


def code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def page_name(name: str, kind: str) -> str:
    return f"{name.replace(COLLECTION, '', 1)}_{kind}.md"


class Markup:
    """A plugin's name becomes a link if it has one of the `pages`."""

    def __init__(self, pages: Container[str]) -> None:
        self._pages = pages

    def paragraphs(self, text: str | list[str] | None) -> list[str]:
        parsed = parse(text or [], Context(), errors="exception")
        return ["".join(map(self._part, paragraph)).strip().replace("\n", " ") for paragraph in parsed]

    def _plugin(self, name: str, kind: str) -> str:
        page = page_name(name, kind)
        return f"[{code(name)}]({page})" if page in self._pages else code(name)

    def _part(self, part: Any) -> str:
        if isinstance(part, dom.ModulePart):
            return self._plugin(part.fqcn, "module")
        if isinstance(part, dom.PluginPart):
            return self._plugin(part.plugin.fqcn, part.plugin.type)
        if isinstance(part, (dom.OptionNamePart, dom.ReturnValuePart)):
            return code(part.name if part.value is None else f"{part.name}={part.value}")
        if isinstance(part, dom.EnvVariablePart):
            return code(part.name)
        if isinstance(part, dom.OptionValuePart):
            return code(part.value)
        if isinstance(part, dom.CodePart):
            return code(part.text)
        if isinstance(part, (dom.URLPart, dom.LinkPart)):
            return f"[{getattr(part, 'text', part.url)}]({part.url})"
        mark = {dom.BoldPart: "**", dom.ItalicPart: "*"}.get(type(part), "")
        return mark + re.sub(r"([\\`*<\[])", r"\\\1", getattr(part, "text", "")) + mark
