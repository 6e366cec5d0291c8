"""The fidelity suite, against servers whose faults are known."""

import dataclasses
import json
import math
import random
import threading
from pathlib import Path

import pytest
from forging import edit_json, lines_of, rewrite, write_lines
from mock_server import DONE, Response, delta, event, usage

import metax_bench as mb
from metax_bench.report.sentences import worded
from metax_bench.suites.fidelity.report import FidelityLayout

WORDS = [f" {letter * 3}" for letter in "abcdefgh"]


@dataclasses.dataclass
class Toy:
    """A model whose logits follow from its context, with the faults of a port."""

    noise: float = 0.0  # in its logits, the same at every call
    jitter: float = 0.0  # new at every call
    long_noise: float = 0.0
    sharpness: float = 1.5
    temperature: float | None = None  # instead of the one asked for
    logprobs: bool | Response = True
    counted: object = lambda tokens: tokens
    context: int = 10**6

    def __call__(self, asked, chance):
        text, steps = json.dumps(asked["messages"]), []
        length = len(text) // 4
        if asked.get("logprobs") and isinstance(self.logprobs, Response):
            return self.logprobs
        if length > self.context:
            return Response(400, {"error": {"message": "The prompt exceeds the context"}})
        noise = self.noise + (self.long_noise if length > 200 else 0)
        temperature = asked["temperature"] if self.temperature is None else self.temperature
        for _ in range(asked["max_tokens"]):
            own = random.Random(text)
            logits = [own.gauss(0, self.sharpness) + own.gauss(0, noise) + chance.gauss(0, self.jitter) for _ in WORDS]
            total = math.log(sum(map(math.exp, logits)))
            top = [{"token": word, "logprob": logit - total} for word, logit in zip(WORDS, logits, strict=True)]
            best = max(top, key=lambda each: each["logprob"])
            taken = chance.choices(top, list(map(math.exp, logits)))[0] if temperature else best
            given = {"content": [{**taken, "top_logprobs": top}]} if asked.get("logprobs") and self.logprobs else None
            steps.append(event({"choices": [{"delta": {"content": taken["token"]}, "logprobs": given}]}))
            text += taken["token"]
        return [b"".join([*steps, delta("length"), usage(self.counted(length), len(steps)), DONE])]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch, request):
    if "figures" not in request.node.name:
        monkeypatch.setattr(FidelityLayout, "draw", lambda *_: None)


@pytest.fixture
def run(server):
    def run(ref=None, new=None, options=None, cancel=None, **settings):
        toys, chance = {name: toy for name, toy in {"ref": ref, "new": new}.items() if toy}, random.Random(0)
        server.offer(*toys)
        server.reply = lambda seen: toys[seen.json["model"]](seen.json, chance)
        small = {} if {"reference", "prompts"} & settings.keys() else {"limit": 30, "long_tokens": 250}
        suite = mb.Fidelity(**{**small, "concurrency": 1, **settings})
        return mb.benchmark(suite, mb.RunOptions(target=server.url, models=list(toys), **options or {}), cancel=cancel)

    return run


def finding(done):
    return next(each for each in done.summary.findings if each.code == "same_model")


def flags(done):
    for language in mb.Language:
        said = worded(done.folder.plan, done.summary, language)
        assert all(each.message not in ("", each.code) for each in said.flags + said.findings)
        assert language == "en" or not any(each.message.isascii() for each in said.flags + said.findings)
    return {".".join(filter(None, [flag.code, flag.params.get("case")])) for flag in done.summary.flags}


def obstacle(done):
    return finding(done).params["basis"][-1]


@pytest.mark.parametrize(
    ("new", "settings", "verdict", "doubts"),
    [
        (Toy(noise=0.01), {}, "established", set()),
        (Toy(noise=0.15), {}, "contradicted", set()),
        (Toy(noise=0.15), {"tolerance": 0.05}, "established", set()),
        (Toy(logprobs=False), {}, "established", {"text_only.none"}),
        (Toy(noise=0.8, logprobs=False), {}, "contradicted", {"text_only.none"}),
        (Toy(noise=0.8), {"top_logprobs": 0}, "contradicted", {"text_only.none"}),
        (Toy(logprobs=Response(400, {"error": "no logprobs"})), {}, "established", {"text_only.refused"}),
        (Toy(noise=1, counted=lambda n: n + 21), {}, "contradicted", {"prompt_counts.template"}),
        (Toy(noise=1, counted=lambda n: n * 2), {}, "contradicted", {"prompt_counts.tokenizer"}),
        (Toy(counted=lambda n: min(n, 200)), {}, "established", {"prompt_counts.cut"}),
        (Toy(long_noise=1), {"limit": 60}, "contradicted", {"long_prompts"}),
        (Toy(context=200), {}, "not established", {"unanswered.long"}),
        (Toy(temperature=1), {}, "established", {"temperature.samples"}),
        (Toy(temperature=1, logprobs=False), {}, "not established", {"temperature.samples", "text_only.none"}),
        (Toy(temperature=0), {"limit": 75}, "established", {"temperature.greedy"}),
    ],
)
def test_each_fault_gets_its_verdict_and_its_cause(run, new, settings, verdict, doubts):
    done = run(Toy(), new, **settings)
    assert (finding(done).verdict, flags(done)) == (verdict, doubts)
    assert done.summary.status == "completed"


def test_a_noisy_reference_raises_the_default_tolerance_but_not_a_given_one(run):
    done = run(Toy(jitter=0.1), Toy(jitter=0.1))
    assert (finding(done).verdict, flags(done)) == ("established", {"noisy_reference"})
    assert (
        done.summary.find("fidelity.tolerance", "new").value > done.summary.find("fidelity.noise", "new").value > 0.001
    )
    given = run(Toy(jitter=0.1), Toy(jitter=0.1), tolerance=0.001)
    assert (finding(given).verdict, flags(given)) == ("contradicted", {"tolerance_under_noise"})


def test_too_few_prompts_say_how_many_would_tell(run):
    more = obstacle(run(Toy(), Toy(logprobs=False), limit=8))
    assert more["code"] == "more_calls"
    assert finding(run(Toy(), Toy(logprobs=False), limit=more["params"]["prompts"])).verdict == "established"


def test_replies_that_could_not_have_differed_establish_nothing(run):
    done = run(Toy(sharpness=100), Toy(sharpness=100))
    assert (finding(done).verdict, obstacle(done)["code"], flags(done)) == ("not established", "too_certain", set())


def test_a_threshold_on_the_finding_gates_the_run(run):
    options = {"thresholds": {"fidelity.same_model": {"min": 1}}}
    assert [run(Toy(), Toy(noise=noise), options).summary.passed for noise in (0, 0.5)] == [True, False]


def test_an_earlier_run_serves_as_the_reference_and_the_new_one_stands_alone(run, server, cli):
    recorded = run(Toy(), options={"out": "ref"}, seed=3)
    assert "--reference THIS_FOLDER" in recorded.folder.markdown_file.read_text("utf-8")
    together, before = run(Toy(), Toy(noise=0.2), seed=3), len(server.calls)
    later = run(new=Toy(noise=0.2), reference="ref")
    assert {seen.json["model"] for seen in server.calls[before:]} == {"new"}
    assert later.summary.find("fidelity.kl", "new") == together.summary.find("fidelity.kl", "new")
    assert run(new=Toy(), reference="ref", limit=10).summary.find("fidelity.kl", "new").n == 10
    for settings, error in [
        ({"seed": 4}, "--seed 3"),
        ({"limit": 31}, "has 30 prompts"),
        ({"prompts": "p"}, "--prompts"),
    ]:
        with pytest.raises(mb.SettingsError, match=error):
            run(new=Toy(), reference="ref", **settings)
    with pytest.raises(mb.SettingsError, match="no reference of its own"):
        run(new=Toy(), reference=later.folder.path)
    recorded.folder.replies_file.write_bytes(b"")
    with pytest.raises(mb.SettingsError, match="changed after it was sealed"):
        run(new=Toy(), reference="ref")
    assert cli("verify", str(later.folder.path)).code == 0
    edit_json(later.folder.observations_dir / "prompts.json", lambda asked: asked["reference"]["first"].pop("0"))
    rewrite(later.folder)
    assert "It is not what the plan names" in cli("verify", str(later.folder.path)).out


def test_each_model_is_held_against_the_one_of_its_name(server):
    toys, targets = {"a": Toy(), "b": Toy(noise=1), "c": Toy()}, [f"ref={server.url}", f"new={server.url}"]
    server.offer(*toys)
    server.reply = lambda seen: toys[seen.json["model"]](seen.json, random.Random(0))
    done = mb.benchmark(mb.Fidelity(limit=6), mb.RunOptions(target=targets, models=["a", "b"], out="both"))
    found = [(each.params["reference"], each.verdict) for each in done.summary.findings if each.code == "same_model"]
    assert found == [("a @ ref", "established"), ("b @ ref", "established")]
    later = mb.benchmark(mb.Fidelity(reference="both"), mb.RunOptions(target=server.url, models=["b"]))
    assert (finding(later).params["reference"], finding(later).verdict) == ("b @ ref", "established")
    with pytest.raises(mb.SettingsError, match="none of the references"):
        mb.benchmark(mb.Fidelity(), mb.RunOptions(target=targets, models=["ref=a", "ref=b", "new=c"]))


def test_a_changed_log_probability_does_not_verify_even_if_sealed_again(run, cli):
    folder = run(Toy(), Toy(noise=0.2), limit=6).folder
    replies = lines_of(folder.replies_file)
    replies[4]["logprobs"][0][1][0][1] -= 0.5
    write_lines(folder.replies_file, replies)
    rewrite(folder)
    assert "It is not the reply" in cli("verify", str(folder.path)).out


def test_an_interrupted_run_resumes_without_asking_twice(run, server):
    cancel = threading.Event()

    def interrupting(asked, chance):
        if len(server.calls) > 20:
            cancel.set()
        return Toy()(asked, chance)

    assert run(Toy(), interrupting, {"out": "run"}, cancel).summary.status == "partial"
    done = run(Toy(), Toy(), {"resume": "run"})
    assert (done.summary.status, finding(done).verdict) == ("completed", "established")
    assert done.summary.counts.made - done.summary.counts.failed == 2 + 30 * 3 + 16


def test_own_prompts_are_asked_once_each_and_stay_text(run, server, capsys):
    rows = [{"question": f"<b>|{n % 6}", "system": "Be brief", "category": "faq", "temperature": 1} for n in range(8)]
    write_lines(Path("own.jsonl"), rows)
    done = run(Toy(), Toy(noise=0.5), prompts="own.jsonl")
    assert done.summary.find("fidelity.distance_by_group", "new", "faq").n == 6
    assert {seen.json["temperature"] for seen in server.calls} == {0}
    assert server.calls[-1].json["messages"][0] == {"role": "system", "content": "Be brief"}
    assert "not sent: 'temperature'" in capsys.readouterr().err
    assert "&lt;b&gt;|" in done.folder.html_file.read_text("utf-8")


def test_settings_that_would_spoil_the_test_are_refused(run, server):
    with pytest.raises(mb.SettingsError, match="sets the temperature"):
        run(Toy(), Toy(), {"temperature": 0.7})
    with pytest.raises(mb.SettingsError, match="no distribution"):
        mb.Fidelity(top_logprobs=1)
    assert not server.calls


def test_a_key_that_a_server_spells_out_in_tokens_is_not_saved(server, monkeypatch):
    monkeypatch.setenv("KEY", key := "secret-key-0123456789")
    tokens = [{"token": part, "top_logprobs": [{"token": part, "logprob": 0}]} for part in (key[:9], key[9:])]
    server.reply = [
        event({"choices": [{"delta": {"content": key}, "logprobs": {"content": tokens}}]}),
        *[delta("stop"), DONE],
    ]
    with mb.MetaXClient(server.url, api_key_env="KEY") as client:
        assert client.chat([{"role": "user", "content": "x"}], logprobs=True).logprobs is None


def test_simulated_targets_give_a_chinese_report_with_figures(cli, sim_url):
    targets = ["--target", f"ref={sim_url}", "--target", f"new={sim_url}", "--limit", "10", "--out", "run"]
    assert (
        cli("run", "fidelity", *targets, "--model", "ref=sim-fast", "--model", "new=sim-large", "--lang", "zh").code
        == 0
    )
    folder = mb.RunFolder("run")
    page = folder.markdown_file.read_text("utf-8")
    assert all(words in page for words in ("不一致", "一个小模型", "分歧最大之处", "模拟"))
    assert "同一个模型" not in page.partition("## 算力归属")[2]
    assert folder.figure_names() == ["ladder", "prompts"]
    assert cli("verify", "run").code == 0


def test_llama_cpp_is_the_same_model_as_itself(llama, monkeypatch):
    monkeypatch.setenv("KEY", llama.key)
    Path("own.txt").write_text("\n".join(f"Name {n} colours" for n in range(2, 7)), "utf-8")
    options = mb.RunOptions(target=[f"ref={llama.url}", f"new={llama.url}"], api_key_env=["ref=KEY", "new=KEY"])
    done = mb.benchmark(mb.Fidelity(prompts="own.txt", max_tokens=2, concurrency=1, tolerance=0.05), options)
    assert (finding(done).verdict, finding(done).params["from_text"]) == ("established", False)


def test_a_comparison_has_the_distances_and_judges_no_speed(run, cli):
    paths = [str(run(Toy(), Toy(noise=noise), limit=6).folder.path) for noise in (0.01, 0.3)]
    shown = cli("compare", *paths, "--json")
    assert shown.code == 0
    assert "fidelity.kl" in shown.out
    assert "ttft" not in shown.out
