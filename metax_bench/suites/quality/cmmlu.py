"""CMMLU: 11,582 Chinese four-option questions in 67 subjects (Li et al. 2023).

Its licence, CC BY-NC-SA 4.0, is why no question is in this package or is copied into a run's folder.
"""

import dataclasses

from metax_bench.config.datasets import Download
from metax_bench.suites.quality import standins
from metax_bench.suites.quality.cases import Published
from metax_bench.suites.quality.choice import Choice, content_digest

# The prompt and the subjects' names are quoted as published, since other words would give other scores.
AUTHORS = (
    "以下是关于{subject}的单项选择题，请直接给出正确答案的选项。\n\n",
    "题目：{question}\nA. {A}\nB. {B}\nC. {C}\nD. {D}\n答案是：",
)
SUBJECTS = {
    "agronomy": "农学",
    "anatomy": "解剖学",
    "ancient_chinese": "古汉语",
    "arts": "艺术学",
    "astronomy": "天文学",
    "business_ethics": "商业伦理",
    "chinese_civil_service_exam": "中国公务员考试",
    "chinese_driving_rule": "中国驾驶规则",
    "chinese_food_culture": "中国饮食文化",
    "chinese_foreign_policy": "中国外交政策",
    "chinese_history": "中国历史",
    "chinese_literature": "中国文学",
    "chinese_teacher_qualification": "中国教师资格",
    "clinical_knowledge": "临床知识",
    "college_actuarial_science": "大学精算学",
    "college_education": "大学教育学",
    "college_engineering_hydrology": "大学工程水文学",
    "college_law": "大学法律",
    "college_mathematics": "大学数学",
    "college_medical_statistics": "大学医学统计",
    "college_medicine": "大学医学",
    "computer_science": "计算机科学",
    "computer_security": "计算机安全",
    "conceptual_physics": "概念物理学",
    "construction_project_management": "建设工程管理",
    "economics": "经济学",
    "education": "教育学",
    "electrical_engineering": "电气工程",
    "elementary_chinese": "小学语文",
    "elementary_commonsense": "小学常识",
    "elementary_information_and_technology": "小学信息技术",
    "elementary_mathematics": "初等数学",
    "ethnology": "民族学",
    "food_science": "食品科学",
    "genetics": "遗传学",
    "global_facts": "全球事实",
    "high_school_biology": "高中生物",
    "high_school_chemistry": "高中化学",
    "high_school_geography": "高中地理",
    "high_school_mathematics": "高中数学",
    "high_school_physics": "高中物理学",
    "high_school_politics": "高中政治",
    "human_sexuality": "人类性行为",
    "international_law": "国际法学",
    "journalism": "新闻学",
    "jurisprudence": "法理学",
    "legal_and_moral_basis": "法律与道德基础",
    "logical": "逻辑学",
    "machine_learning": "机器学习",
    "management": "管理学",
    "marketing": "市场营销",
    "marxist_theory": "马克思主义理论",
    "modern_chinese": "现代汉语",
    "nutrition": "营养学",
    "philosophy": "哲学",
    "professional_accounting": "专业会计",
    "professional_law": "专业法学",
    "professional_medicine": "专业医学",
    "professional_psychology": "专业心理学",
    "public_relations": "公共关系",
    "security_study": "安全研究",
    "sociology": "社会学",
    "sports_science": "体育学",
    "traditional_chinese_medicine": "中医中药",
    "virology": "病毒学",
    "world_history": "世界历史",
    "world_religions": "世界宗教",
}


@dataclasses.dataclass(kw_only=True)
class Cmmlu(Choice):
    """CMMLU: accuracy on 11,582 Chinese questions in 67 subjects, beside time and cost. The data is non-commercial."""

    name = evaluator = "cmmlu"
    stand_ins = standins.CHINESE_CHOICES
    download = Download(
        "cmmlu.tar.gz",
        "https://github.com/haonan-li/CMMLU/archive/d6e7b716d8ac694f38969a6c0407437d1fded799.tar.gz",
        "c9b6acf8c5a3fddb28b85bbc48eed3093f013872b7e532c188b2e20fe162aac1",
        content_digest,
    )
    published = Published(
        download.sha256,
        11582,
        "7e82ac321c195962199c7c87f35abf8f8fd1d8ddd8e2cf544680ea269111f0fc",
        "30797294d0362961b3d7fae40d52884b71577d76d9221c5f0f227934677b0e97",
    )
    title = "CMMLU", "CMMLU"
    rule = (
        "The answer is the letter that the reply names; none is guessed. The authors "
        "compare probabilities, or draw a letter where they find none, so these scores are not official. "
        "accuracy is the mean over questions, and macro_accuracy the mean over subjects; the authors report the second.",
        "答案取回复中明确给出的选项，从不猜测。作者比较各选项的概率，或在找不到答案时随机选取，因此这些得分不是官方口径。"
        "accuracy 按题目平均，macro_accuracy 按科目平均；作者报告的是后者。",
    )

    def protocol(self) -> tuple[str, str, str]:
        return f"{self.shots or 'zero'}-shot, with the authors' prompt and a generated answer", *AUTHORS

    def subject_key(self, name: str) -> str:
        return next((key for key, chinese in SUBJECTS.items() if chinese == name), super().subject_key(name))

    def subject_name(self, subject: str) -> str:
        return SUBJECTS.get(subject) or super().subject_name(subject)
