"""The suite's flags and outcomes, in English and Chinese."""

from metax_bench.language import Wording

OUTCOME_NAMES = {
    "resolved": ("Resolved", "已解决"),
    "tests_failed": ("Tests failed", "测试未通过"),
    "tests_timed_out": ("Tests timed out", "测试超时"),
    "inapplicable": ("Patch did not apply", "补丁无法应用"),
    "empty": ("Empty patch", "补丁为空"),
    "step_limit": ("Step limit", "达到步数上限"),
    "context_limit": ("Context full", "上下文已满"),
    "no_command": ("Gave no command", "未给出命令"),
    "filtered": ("Filtered", "被内容过滤"),
    "missing": ("No prediction", "没有预测"),
    "unscored": ("Unscored", "未评分"),
}
_CAUSES = {
    "image": ("their images are missing", "缺少镜像"),
    "endpoint": ("the endpoint failed", "服务端出错"),
    "agent": ("the agent's program failed", "智能体程序出错"),
    "container": ("their containers failed", "容器出错"),
    "harness": ("the harness failed", "评测程序出错"),
}
_OF_AN_INSTANCE = {
    "calls": ("Calls an instance", "每个实例的调用次数"),
    "input_tokens": ("Input tokens an instance", "每个实例的输入 token"),
    "output_tokens": ("Output tokens an instance", "每个实例的输出 token"),
    "agent_ms": ("Time an instance (ms)", "每个实例的耗时（ms）"),
    "model_ms": ("Time in calls an instance (ms)", "每个实例的调用耗时（ms）"),
    "cost": ("Cost an instance", "每个实例的费用"),
}

WORDING: Wording = {
    **{f"{kind}.{outcome}": name for outcome, name in OUTCOME_NAMES.items() for kind in ("status", "name.instances")},
    **{f"{kind}.{figure}": name for figure, name in _OF_AN_INSTANCE.items() for kind in ("name", "field")},
    "name.resolved": ("Resolved", "解决率"),
    "name.cost_per_resolved": ("Cost per resolved instance", "每解决一个实例的费用"),
    "phase.grade": ("Grading", "评分"),
    "field.repo": ("Repository", "代码库"),
    "field.outcome": ("Outcome", "结果"),
    "field.image": ("Image id", "镜像 ID"),
    "field.reference": ("Verdict on its own patch", "参考补丁的判定"),
    "field.predictions": ("Predictions", "预测文件"),
    "field.patches_sha256": ("Digest of the patches", "补丁的摘要"),
    "field.instances": ("Instances", "实例"),
    "field.only_predicted": ("Only predicted instances", "只取有预测的实例"),
    "field.step_limit": ("Step limit", "步数上限"),
    "field.max_request_kib": ("Longest conversation (KiB)", "对话大小上限（KiB）"),
    "field.no_tools": ("Commands as text", "以文本给出命令"),
    "field.test_timeout": ("Time-out of the tests (s)", "测试超时（秒）"),
    "field.engine": ("Container engine", "容器引擎"),
    "field.harness": ("The harness's environment", "评测程序所在的环境"),
    **{
        f"unscored.{kind}": (
            f"{{model}}: instances are in no score, because {english}: {{count:,}}. The first is {{first}}: {{error}}",
            f"{{model}}：有 {{count:,}} 个实例因{chinese}而未计入得分。第一个是 {{first}}：{{error}}",
        )
        for kind, (english, chinese) in _CAUSES.items()
    },
    "unscored.reference": (
        "{model}: instances are in no score, because even their own patches fail here: {count:,}. The first is {first}. "
        "Counted as unresolved, as the leaderboard does, they would make the score {floor:share}.",
        "{model}：有 {count:,} 个实例连参考补丁在本机也无法通过，因此未计入得分。第一个是 {first}。"
        "若像排行榜那样计为未解决，得分为 {floor:share}。",
    ),
    "unpredicted": (
        "{model} has no prediction for {count:,} of {n:,} instances, which count as unresolved. Of the others it "
        "resolved {share:share}; --only-predicted takes just those.",
        "{model} 在 {n:,} 个实例中有 {count:,} 个没有预测，均计为未解决。其余实例的解决率为 {share:share}；"
        "--only-predicted 只取这些实例。",
    ),
    "stripped": (
        "{model}: patches that did not apply lack their last line break, which git needs: {count:,}. "
        "If they were stripped when saved, put it back.",
        "{model}：有 {count:,} 个无法应用的补丁缺少末尾的换行符，而 git 需要它。若是保存时被去掉的，请补回。",
    ),
    "no_reference": (
        "{model}: patches failed on instances that have no patch of their own to test the image with: {count:,}.",
        "{model}：有 {count:,} 个补丁未通过，而这些实例没有参考补丁可用来检验镜像。",
    ),
    "context_limit": (
        "{model}: conversations outgrew the server's context, or {kib:,} KiB: {count:,}. They count as unresolved, "
        "so a longer context may score higher.",
        "{model}：有 {count:,} 段对话超出了服务器的上下文或 {kib:,} KiB，均计为未解决；上下文更长时得分可能更高。",
    ),
    "few_steps": (
        "{model}: instances met the limit of {steps:,} steps, where {usual} are usual: {count:,}. They count as unresolved.",
        "{model}：有 {count:,} 个实例达到了 {steps:,} 步的上限（通常为 {usual} 步），均计为未解决。",
    ),
    "no_command": (
        "{model}: instances ended with three replies in a row that had no usable tool call: {count:,}. If the server does not "
        "parse tool calls, try --no-tools.",
        "{model}：有 {count:,} 个实例因连续三次回复没有可用的工具调用而结束。若服务器不解析工具调用，请试用 --no-tools。",
    ),
    "no_command.text": (
        "{model}: instances ended with three replies in a row that held no single command: {count:,}.",
        "{model}：有 {count:,} 个实例因连续三次回复没有给出恰好一条命令而结束。",
    ),
    "cut_off": (
        "{model}: {count:,} of {n:,} replies were cut off at their cap. A higher --max-tokens may score higher.",
        "{model}：{n:,} 次回复中有 {count:,} 次在上限处被截断。调高 --max-tokens 可能提高得分。",
    ),
    "cap_lowered": (
        "{model}: the server refused the cap on replies, so calls had a lower one, down to {least:,} tokens: {count:,}.",
        "{model}：服务器拒绝了回复长度上限，有 {count:,} 次调用改用了更低的上限，最低为 {least:,} 个 token。",
    ),
    "begun_again": (
        "{model}: instances were cut short and begun again: {count:,}. Their earlier calls ({calls:,}) are in the run's "
        "cost, and not in an instance's.",
        "{model}：有 {count:,} 个实例中断后重新开始。此前的 {calls:,} 次调用计入整次运行的费用，不计入单个实例。",
    ),
    "own_instances": (
        "The data is not the published file of SWE-bench Verified, so the score is not that benchmark's.",
        "数据不是 SWE-bench Verified 的已发布文件，因此得分不是该基准的得分。",
    ),
    "some_instances": (
        "The run took {count:,} of the data's {n:,} instances.",
        "本次运行只取了数据中 {n:,} 个实例里的 {count:,} 个。",
    ),
    "instances_failing": (
        "{n} instances in a row failed through no fault of the model.",
        "连续 {n} 个实例因模型之外的原因而失败。",
    ),
    "suite.swebench": ("SWE-bench", "SWE-bench"),
}
