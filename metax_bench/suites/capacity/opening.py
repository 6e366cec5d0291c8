"""What a capacity report says first: the highest load within the limits, and the throughput."""

from metax_bench.report.document import Paragraph, Part, Table
from metax_bench.suites.capacity.shapes import shape_group
from metax_bench.suites.capacity.tables import LevelTables, load_name
from metax_bench.text import number


class Opening(LevelTables):
    def _highest(self, model: str, shape: str | None) -> str:
        best = self._value("max_load", model, shape_group(shape))
        if best is None:
            return self.say("none", "无") if self._missed(model, shape) else number(None)
        return f"{best:,g}" if self._missed(model, shape) else f"≥ {best:,g}"

    def _missed(self, model: str, shape: str | None = None) -> list[float]:
        levels = self._levels(model, shape)
        return [load for load, group in levels.items() if self._value("limits_met", model, group) == 0]

    def _overview(self) -> list[Part]:
        """What each model can take at each shape, with the models side by side."""
        say, models, shapes = self.say, self.plan.models, [shape for shape in self._shapes if shape]
        label, load, parts = self._labels()[0], load_name(self._axis, say), list[Part]()
        if self._limited:
            parts += (Paragraph(self._shapes_met(model)) for model in models)
            rows = [
                [shape, say(", ", "、").join(map(str, limits)), *(self._highest(model, shape) for model in models)]
                for shape in shapes
                if (limits := self._limits[shape])
            ]
            note = say(
                "≥ marks the highest load measured; the server may take more.",
                "≥ 表示这是测过的最高负载，实际容量可能更大。",
            )
            caption = say(f"The highest load within the limits ({load.lower()})", f"满足限值的最高负载（{load}）")
            unbounded = any(cell.startswith("≥") for row in rows for cell in row)
            parts.append(Table(caption, [label, say("Limits", "限值"), *models], rows, 2, note if unbounded else ""))
        if self._written:
            rows = [
                [shape, *(self._cell("peak_tokens_per_s", m, f"{shape_group(shape)}") for m in models)]
                for shape in shapes
            ]
            caption = say("The most output tokens a second, at any load", "各档负载中最高的每秒输出 token 数")
            parts.append(Table(caption, [label, *models], rows))
        return parts

    def _shapes_met(self, model: str) -> str:
        say, best_at, missed, unjudged = self.say, dict[float, list[str]](), [], []
        for shape in (shape for shape in self._shapes if shape and self._limits[shape]):
            if best := self._value("max_load", model, shape_group(shape)):
                best_at.setdefault(best, []).append(shape)
            elif self._missed(model, shape):
                missed.append(shape)
            else:
                unjudged.append(shape)
        met = say("; ", "；").join(
            say(f"up to {self._load(best)} at {', '.join(own)}", f"在 {'、'.join(own)} 下不超过{self._load(best)}")
            for best, own in best_at.items()
        )
        sentences = (
            ([met] if met else [], "{0} met the limits {1}.", "{0} 达到限值的负载：{1}。"),
            (missed, "{0} missed the limits even at the lowest load at {1}.", "{0} 在 {1} 下最低一档即未达标。"),
            (unjudged, "{0} finished no level at {1}.", "{0} 在 {1} 下没有完成任何一档。"),
        )
        return say(" ", "").join(
            say(*words).format(model, say(", ", "、").join(each)) for each, *words in sentences if each
        )

    def _sentences(self, model: str) -> str:
        say, levels = self.say, self._levels(model)
        peak, knee = self._value("peak_tokens_per_s", model), self._value("knee", model)
        found = [self._verdict(model)] if self._limited else []
        if not self._replies[model].written:
            found.append(self._input_sentence(model))
        elif peak:
            at = self._load(
                next(k for k, group in levels.items() if self._value("output_tokens_per_s", model, group) == peak)
            )
            found.append(
                say(
                    f"{model} wrote at most {number(peak)} tokens a second in all, at {at}.",
                    f"{model} 的总输出最高为每秒 {number(peak)} 个 token，出现在{at}时。",
                )
            )
        else:
            found.append(say(f"{model} has no measured output throughput.", f"{model} 没有测得输出吞吐量。"))
        if knee:
            found.append(
                say(
                    f"The knee is at {self._load(knee)}: beyond it, latency grew faster than throughput.",
                    f"拐点在{self._load(knee)}处：超过它之后，时延比吞吐量增长得更快。",
                )
            )
        return say(" ", "").join(found)

    def _input_sentence(self, model: str) -> str:
        say, levels = self.say, self._levels(model)
        rates = {load: rate for load, group in levels.items() if (rate := self._value("inputs_per_s", model, group))}
        if not rates:
            return say(f"{model} has no measured throughput.", f"{model} 没有测得吞吐量。")
        best = max(rates, key=rates.__getitem__)
        inputs, at = number(rates[best]), self._load(best)
        tokens = self._value("input_tokens_per_s", model, levels[best])
        read = say(f" ({number(tokens)} tokens)", f"（{number(tokens)} 个 token）") if tokens else ""
        return say(
            f"{model} handled at most {inputs} inputs{read} a second, at {at}.",
            f"{model} 每秒最多处理 {inputs} 条输入{read}，出现在{at}时。",
        )

    def _verdict(self, model: str) -> str:
        say, best = self.say, self._value("max_load", model)
        limits = say(", ", "、").join(map(str, self._limits[None]))
        missed = self._missed(model)
        if best is None and not missed:
            return say(f"{model} finished no level, so it has no verdict.", f"{model} 没有完成任何一档，因此没有结论。")
        if best is None:
            low = self._load(missed[0])
            return say(
                f"{model} missed the limits ({limits}) even at {low}.", f"{model} 在{low}时即未达到限值（{limits}）。"
            )
        met = say(
            f"{model} met the limits ({limits}) up to {self._load(best)}",
            f"{model} 在不超过{self._load(best)}时达到限值（{limits}）",
        )
        if missed:
            return met + say(f", and missed them at {missed[0]:,g}.", f"，在 {missed[0]:,g} 时未达标。")
        return met + say(", the highest load measured; it may take more.", "；这是测过的最高负载，实际容量可能更大。")
