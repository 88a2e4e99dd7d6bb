"""A name for a result that has no recipe."""

from perfdocs.model.facts import FACT_KEYS, Facts, is_rl
from perfdocs.util.files import digest, slug


def result_name(facts: Facts, *distinctions: object) -> str:
    """Equal for two results exactly when their configurations are, so that they show as repeats."""
    configuration = {key: facts[key] for key in FACT_KEYS if key in facts and key != "steps"}
    task = facts.get("task") or ("rl" if is_rl(facts) else "training")
    words = [facts.get("model"), task, facts.get("system"), facts.get("precision")]
    readable = slug("-".join(str(word) for word in words if word).lower())[:80]
    return f"{readable}-{digest([configuration, *distinctions], 6)}"
