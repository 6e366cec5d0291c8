"""The fidelity suite's flags and its finding, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "claim.same_model": ("{model} is the same model as {reference}", "{model} 与 {reference} 是同一个模型"),
    "verdict.established": (
        "It answers as {reference} does, within the tolerance.",
        "在容差之内，它的回答与 {reference} 相同。",
    ),
    "verdict.contradicted": ("It does not answer as {reference} does.", "它的回答与 {reference} 不同。"),
    "verdict.not established": (
        "Whether it answers as {reference} does is undecided.",
        "它的回答是否与 {reference} 相同，尚无定论。",
    ),
    "name.kl": ("KL divergence (nats)", "KL 散度（nat）"),
    "name.top_token_agreement": ("Same top token", "首选 token 一致率"),
    "name.parting_rate": ("Replies part, per token", "每 token 分歧率"),
    "name.same_text": ("Same reply", "回复完全相同"),
    "distance.kl": (
        "Its KL divergence from the reference is {value:number} nats (95% interval: {low:number} to {high:number}; "
        "prompts: {n:,}), and the tolerance is {tolerance:number}.",
        "它与基准的 KL 散度为 {value:number} nat（95% 区间：{low:number} 至 {high:number}；提示词 {n:,} 条），"
        "容差为 {tolerance:number}。",
    ),
    "distance.text": (
        "Judged by the text alone, its replies part from the reference's at {value:share} of tokens (95% interval: "
        "{low:share} to {high:share}; prompts: {n:,}), and the tolerance is {tolerance:share}.",
        "仅凭文本判断，它的回复在 {value:share} 的 token 处与基准出现分歧（95% 区间：{low:share} 至 {high:share}；"
        "提示词 {n:,} 条），容差为 {tolerance:share}。",
    ),
    "more_calls": (
        "About {calls:,} more calls would tell: run again with {prompts:,} prompts (--limit {prompts}). "
        "A file of prompts or an earlier reference must have that many.",
        "大约再调用 {calls:,} 次即可判定：请用 {prompts:,} 条提示词重新运行（--limit {prompts}）。"
        "提示词文件或已有的基准也须有这么多条。",
    ),
    "at_the_tolerance": (
        "It is so near the tolerance that even thousands of prompts would not tell.",
        "它与容差过于接近，即使用几千条提示词也无法判定。",
    ),
    "nothing_compared": ("No prompt was answered by both.", "没有任何提示词得到双方的回复。"),
    "noise_unknown": (
        "The reference answered no prompt twice, so its own noise is unknown.",
        "基准没有对任何提示词回答两次，因此不知道它自身的波动。",
    ),
    "text_of_sampler": (
        "The text cannot tell, since {models} gave different replies to the same prompt at temperature 0.",
        "{models} 在温度为 0 时对同一提示词给出了不同的回复，因此仅凭文本无法判定。",
    ),
    "some_unanswered": (
        "It failed on prompts that the reference answered: {count:,}.",
        "有 {count:,} 条提示词基准能回答，它却失败了。",
    ),
    "too_certain": (
        "The reference's replies are so predictable that a changed model would give them too. Raise --max-tokens, "
        "or ask more open questions.",
        "基准的回复过于确定，模型即使有改动也会给出同样的回复。请调高 --max-tokens，或改用更开放的问题。",
    ),
    "prompt_counts.template": (
        "{model} probably has another chat template or system prompt: its count of a prompt's tokens differs from the "
        "reference's by {tokens:+,}, nearly whatever the prompt.",
        "{model} 很可能使用了不同的对话模板或系统提示词：几乎每条提示词，它统计的 token 数都与基准相差 {tokens:+,}。",
    ),
    "prompt_counts.tokenizer": (
        "{model} probably has another tokenizer: for {count:,} of {n:,} prompts it counts a different number of tokens "
        "than the reference.",
        "{model} 很可能使用了不同的分词器：{n:,} 条提示词中有 {count:,} 条，它统计的 token 数与基准不同。",
    ),
    "prompt_counts.cut": (
        "{model} probably cuts long prompts short: for {count:,} of them it counts fewer tokens than the reference. "
        "Check its context length.",
        "{model} 很可能截断了长提示词：其中 {count:,} 条，它统计的 token 数少于基准。请检查其上下文长度。",
    ),
    "temperature.samples": (
        "At temperature 0, {model} does not take the likeliest token. It ignores the temperature, or adds a penalty "
        "of its own.",
        "温度为 0 时，{model} 没有选取概率最高的 token。它忽略了温度，或自行施加了惩罚项。",
    ),
    "temperature.greedy": (
        "{model} seems to ignore the temperature: at 1 it gave all {n:,} replies as at 0, and the reference did not.",
        "{model} 似乎忽略了温度：温度为 1 时，它的 {n:,} 条回复与温度为 0 时完全相同，而基准并非如此。",
    ),
    "long_prompts": (
        "Only on long prompts is {model} beyond the tolerance. Check its RoPE settings, attention window and KV cache.",
        "{model} 只在长提示词上超出容差。请检查其 RoPE 设置、注意力窗口和 KV 缓存。",
    ),
    "unanswered.long": (
        "{model} failed on long prompts alone, {count:,} of them. Check its context length. The first error: {error}",
        "{model} 只在长提示词上失败，共 {count:,} 条。请检查其上下文长度。第一个错误：{error}",
    ),
    "unanswered.any": (
        "{model} failed on prompts that the reference answered: {count:,}. The first error: {error}",
        "有 {count:,} 条提示词基准能回答，{model} 却失败了。第一个错误：{error}",
    ),
    "reference_failed": (
        "Prompts that the reference failed on are left out: {count:,}. The first error: {error}",
        "基准有 {count:,} 条提示词失败，已将其排除。第一个错误：{error}",
    ),
    "text_only.none": (
        "There are no log-probabilities from {models}, so only the text is compared. That is the weaker test: it needs "
        "about ten times the tokens, and its tolerance is only roughly the same.",
        "{models} 没有给出对数概率，因此只比较了文本。这是较弱的检验：所需 token 约为十倍，容差也只是大致相当。",
    ),
    "text_only.refused": (
        "{models} refused to give log-probabilities, so only the text is compared, which is the weaker test. If it "
        "allows fewer candidates, try --top-logprobs 5. Its error: {error}",
        "{models} 拒绝给出对数概率，因此只比较了文本，这是较弱的检验。如果它只允许更少的候选，可尝试 --top-logprobs 5。"
        "其错误：{error}",
    ),
    "text_only.unmatched": (
        "The log-probabilities of {models} do not line up with the reference's, so only the text is compared, which "
        "is the weaker test.",
        "{models} 的对数概率与基准的无法对齐，因此只比较了文本，这是较弱的检验。",
    ),
    "noisy_reference": (
        "The reference differs from itself so much that the tolerance was raised to twice its noise. Smaller changes "
        "go unseen. Try --concurrency 1, on an idle server.",
        "基准自身的波动较大，容差已提高到该波动的两倍，更小的改动将无法发现。可在空闲的服务器上尝试 --concurrency 1。",
    ),
    "tolerance_under_noise": (
        "The given --tolerance is under the reference's own noise, so the reference itself would not pass.",
        "给定的 --tolerance 低于基准自身的波动，连基准自己也无法通过。",
    ),
    "simulated_reference": (
        "The reference's answers are simulated, so the verdict says nothing about any real model.",
        "基准的回复来自模拟器，因此该结论与任何真实的模型无关。",
    ),
    "name.noise": ("The reference's own noise", "基准自身的噪声"),
    "name.tolerance": ("Tolerance", "容差"),
    "name.same_model": ("Same model (1 or 0)", "是否同一模型（1 或 0）"),
    "name.distance_by_group": ("Distance, by kind of prompt", "各类提示词的距离"),
    "status.same": ("same", "相同"),
    "status.parted": ("parted", "有分歧"),
    "phase.probe": ("probe", "探测"),
    "phase.again": ("asked again", "再问一次"),
    "phase.hot": ("high temperature", "高温度"),
    "field.kl": ("KL (nats)", "KL（nat）"),
    "field.tokens": ("Tokens compared", "比较的 token 数"),
    "field.reference": ("Reference", "基准"),
    "field.tolerance": ("Tolerance", "容差"),
    "field.long_tokens": ("Length of the long prompts", "长提示词的长度"),
    "field.top_logprobs": ("Candidates for each token", "每个 token 的候选数"),
    "suite.fidelity": ("Fidelity", "精度对齐"),
}
