"""A scored run's own flags and stops, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "stand_in": (
        "These are stand-in items of our own, not real ones. For real {suite} items, give --data.",
        "这些是我们自编的替代题，并非真实题目。要使用真实的 {suite} 题目，请指定 --data。",
    ),
    "altered_data": (
        "The data does not have the digest of the authors' {suite}, so the score does not compare with published ones. "
        "Leave out --data, or give the authors' files unchanged.",
        "数据的摘要与作者发布的 {suite} 不符，因此得分不能与已发表的结果比较。请去掉 --data，或提供未经改动的原始文件。",
    ),
    "sample": (
        "This is a random sample, {count:,} of {n:,} items. For a score to publish, leave out --limit.",
        "这是从 {n:,} 题中随机抽取的 {count:,} 题。如需发布得分，请去掉 --limit。",
    ),
    "failures": (
        "{model}: {count:,} of {n:,} calls failed for good. They score 0, so the score understates the model; remove "
        "the cause and run again. The commonest error: {error}",
        "{model}：{n:,} 次调用中有 {count:,} 次最终失败，均计 0 分，因此得分偏低；请排除原因后重测。最常见的错误：{error}",
    ),
    "truncated": (
        "{model}: {count:,} of {n:,} replies were cut off, and score 0. Raise --max-tokens from {cap}.",
        "{model}：{n:,} 次回复中有 {count:,} 次被截断，均计 0 分。请调高 --max-tokens（现为 {cap}）。",
    ),
    "unparsed": (
        "{model}: in {count:,} of {n:,} replies no one answer could be read, and they score 0. items.jsonl names their "
        "calls, and replies.jsonl has their text.",
        "{model}：{n:,} 次回复中有 {count:,} 次读不出唯一的答案，均计 0 分。items.jsonl 列出了这些调用，原文见 replies.jsonl。",
    ),
    "retried": (
        "{model}: {count:,} calls were second or later attempts. Times leave out the attempts before them and the "
        "waits between. To avoid retries, lower --concurrency.",
        "{model}：有 {count:,} 次调用是重试。耗时不含此前的尝试和其间的等待。要避免重试，请降低 --concurrency。",
    ),
    "unscored": (
        "{count:,} saved replies are not scored yet, since the run ended first. --resume scores them.",
        "运行提前结束，已保存的 {count:,} 次回复尚未评分。可用 --resume 完成评分。",
    ),
    "no_verdict": (
        "The judge gave no verdict on {count:,} replies of {model}, which are in no score: its call was refused, "
        "filtered, cut off or unreadable. Choose another --judge or --max-tokens. {errors:sentences}",
        "裁判模型未对 {model} 的 {count:,} 次回复给出结论（调用被拒绝、被过滤、被截断或无法解析），这些回复不计入得分。"
        "请更换 --judge 或调整 --max-tokens。{errors:sentences}",
    ),
    "calls_refused": (
        "{model}: the server refused {count:,} calls for a reason that says nothing of the model, so they are in no "
        "score. Remove the cause, perhaps with a lower --max-tokens, and start a new run. The commonest error: {error}",
        "{model}：服务器拒绝了 {count:,} 次调用，原因与模型能力无关，因此不计入得分。"
        "请排除原因（可尝试调低 --max-tokens）后开始新的运行。最常见的错误：{error}",
    ),
    "calls_refused.cap": (
        "{model}: the server refused {count:,} calls, as it has no room for a reply of {cap:,} tokens. They are in no "
        "score. Start a new run with a lower --max-tokens. The commonest error: {error}",
        "{model}：服务器容纳不下 {cap:,} 个 token 的回复，拒绝了 {count:,} 次调用，它们不计入得分。"
        "请调低 --max-tokens 后开始新的运行。最常见的错误：{error}",
    ),
    "score_range": (
        "{model}: the score leaves out {count:,} of {n:,} items. With them, it would lie between {low:share} and "
        "{high:share}.",
        "{model}：{n:,} 题中有 {count:,} 题未计入得分。若计入，得分将在 {low:share} 与 {high:share} 之间。",
    ),
    "mostly_unscored": (
        "Most of {model}'s items could not be scored, and only a new run asks those again.",
        "{model} 的大部分题目无法评分，这些题只有在新的运行中才会重测。",
    ),
    "small_context": (
        "{model} has a context of {context:,} tokens, so {count:,} replies had a cap below --max-tokens, the lowest "
        "{least:,}. If replies were cut off, raise the server's context.",
        "{model} 的上下文长度为 {context:,} 个 token，因此 {count:,} 次回复的上限低于 --max-tokens，最低为 {least:,}。"
        "如有回复被截断，请调大服务器的上下文长度。",
    ),
    "calls_as_text": (
        "{model}: {count:,} replies have a tool call in their text, where no client would find it. Check the server's "
        "chat template and tool parser, such as vLLM's --tool-call-parser.",
        "{model}：有 {count:,} 次回复把工具调用写在了正文里，客户端无法识别。"
        "请检查服务器的对话模板和工具解析器，如 vLLM 的 --tool-call-parser。",
    ),
    "subjects": (
        "Only some subjects were asked ({names}), with {count:,} of {n:,} items. For a score to publish, leave out "
        "--subject.",
        "只考了部分科目（{names}），占 {n:,} 题中的 {count:,} 题。如需发布得分，请去掉 --subject。",
    ),
    "self_judged": (
        "{judge} judged its own replies, which it may favour, and its cost includes the judging. Choose another --judge.",
        "{judge} 评判了自己的回复，可能有所偏袒，其费用也包含评判的调用。请更换 --judge。",
    ),
    "sandbox_failed": ("The sandbox stopped working.", "沙箱停止了工作。"),
    "name.strict_accuracy": ("Accuracy by the authors' rule", "按作者规则的准确率"),
    "name.macro_accuracy": ("Accuracy, mean over subjects", "按科目平均的准确率"),
    "name.pass@N": ("pass@{n}", "pass@{n}"),
    "name.correct": ("Correct replies", "正确的回复数"),
    "name.wrong": ("Wrong replies", "错误的回复数"),
    "name.unparsed": ("Unparsed replies", "无法解析的回复数"),
    "name.truncated": ("Truncated replies", "被截断的回复数"),
    "name.failed": ("Failed calls", "调用失败数"),
    "name.unscored": ("Unscored replies", "未评分的回复数"),
    "name.gap": ("Gap to another model", "与另一模型的差距"),
    "name.agreement": ("Same score as another model", "与另一模型得分相同的比例"),
    "phase.execute": ("running the code", "运行代码"),
    "field.verdict": ("Verdict", "结论"),
    "field.program_sha256": ("Digest of the program", "程序摘要"),
    "field.origin": ("Origin of the items", "题目来源"),
    "field.items": ("Items asked", "已选题数"),
    "field.of_items": ("Items in all", "总题数"),
    "field.in_subjects": ("Items in the subjects", "所选科目的题数"),
    "field.cases_sha256": ("Digest of the answer key", "答案摘要"),
    "field.shots": ("Solved examples", "示例数"),
    "field.shots_sha256": ("Digest of the examples", "示例摘要"),
    "field.samples": ("Samples", "样本数"),
    "field.subject": ("Subjects", "科目"),
    "field.metric": ("Metric", "评分指标"),
    "field.metrics": ("Metrics", "评分指标"),
    "field.judge": ("Judge", "评判模型"),
    "field.rubric_sha256": ("Digest of the rubric", "评判准则摘要"),
    "field.cpu_s": ("Processor time (s)", "处理器时间（秒）"),
    "field.memory_bytes": ("Memory (bytes)", "内存（字节）"),
    "field.publish_questions": ("Questions published", "是否公开题目"),
    "suite.custom": ("Own questions", "自定义题目"),
    "suite.gsm8k": ("GSM8K", "GSM8K"),
    "suite.mmlu": ("MMLU", "MMLU"),
    "suite.cmmlu": ("CMMLU", "CMMLU"),
    "suite.humaneval": ("HumanEval", "HumanEval"),
    "suite.needle": ("Needle in a haystack", "大海捞针"),
    "field.k": ("k", "k"),
}
