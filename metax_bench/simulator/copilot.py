"""How the simulator plays MetaX Copilot's model: keywords choose a tool, and it draws no conclusion from a result."""

import re
from typing import Any

from metax_bench.simulator.settings import MODELS

# The first tool with a keyword in the question is called.
KEYWORDS = {
    "verify": r"\b(verify|check)\b|核验|验证|校验",
    "compare": r"\b(compare|faster)\b|比较|对比|更快",
    "benchmark": r"\b(benchmark|measure|speed|latency)\b|测|时延|延迟",
    "chat_once": r"\b(ask|chat)\b|问",
    "list_models": r"\b(list|models)\b|模型",
}
UNPLAYED = {"list_suites", "quote_suite", "run_suite"}  # Copilot's other tools, which no keyword calls
HINT = {
    False: "I am the simulator, and know only these keywords: list, benchmark, compare, verify and ask.",
    True: "我是模拟器，只认得这几个关键词：模型、测、比较、核验、问。",
}
DONE = {
    False: "The result is above. I am the simulator, so I draw no conclusion from it.",
    True: "结果见上。我是模拟器，不会据此下结论。",
}
_FOLDER = re.compile(r"^(?:Folder: |文件夹：)(.+)$", re.MULTILINE)


def is_copilot(tools: list[dict[str, Any]]) -> bool:
    """Whether exactly Copilot's tools are on offer. Other agents' tools are never called."""
    functions = (tool.get("function") for tool in tools)
    names = {str(function.get("name")) if isinstance(function, dict) else "" for function in functions}
    return names - UNPLAYED == set(KEYWORDS)


def wanted_calls(question: str, conversation: str) -> list[tuple[str, dict[str, object]]]:
    """Tools and their arguments. Folders are the latest that the conversation's results name."""
    models = [model for model in MODELS if model in question] or [next(iter(MODELS))]
    folders = [re.sub(r"\\(.)", r"\1", escaped) for escaped in _FOLDER.findall(conversation)]
    runs = re.search(r"(\d{1,9})\s*(runs|times|calls|次)", question)
    arguments: dict[str, list[dict[str, object]]] = {
        "verify": [{"folder": folder} for folder in folders[-1:]],
        "compare": [{"folders": folders[-2:]}] if len(folders) > 1 else [],
        "benchmark": [{"model": model, **({"runs": int(runs[1])} if runs else {})} for model in models],
        "chat_once": [{"model": model, "prompt": question} for model in models],
        "list_models": [{}],
    }
    for name, keywords in KEYWORDS.items():
        if re.search(keywords, question, re.IGNORECASE | re.ASCII):
            return [(name, each) for each in arguments[name]] or [
                ("benchmark", each) for each in arguments["benchmark"]
            ]
    return []
