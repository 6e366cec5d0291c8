"""What tables and axes call each metric."""

from metax_bench.language import Language

_NAMES = {
    "ttft_ms": ("Time to first token (ms)", "首 token 时延（ms）"),
    "first_answer_ms": ("Time to first answer token (ms)", "首个回答 token 时延（ms）"),
    "total_ms": ("Total time (ms)", "总耗时（ms）"),
    "tpot_ms": ("Time per output token (ms)", "每 token 耗时（ms）"),
    "decode_tokens_per_s": ("Decode speed (tokens/s)", "解码速度（token/s）"),
    "e2e_tokens_per_s": ("End-to-end speed (tokens/s)", "端到端速度（token/s）"),
    "output_tokens": ("Output length (tokens)", "输出长度（token）"),
    "prompt_tokens": ("Input length (tokens)", "输入长度（token）"),
    "cache_read_tokens": ("Input read from cache (tokens)", "缓存命中的输入（token）"),
}


def metric_name(metric: str, say: Language) -> str:
    return say(*_NAMES.get(metric, (metric, metric)))
