"""Facts from the files that NeMo-Run leaves beside a log."""

import re

from perfdocs.frameworks.megatron.arguments import arguments_from_bridge, facts_from_arguments
from perfdocs.logs.opening import LogFile
from perfdocs.model.facts import Facts, clean_facts
from perfdocs.util import limits, yamlio
from perfdocs.util.files import read_text


def side_facts(source: LogFile) -> Facts:
    if source.path is None:
        return {}
    text = read_text(source.path, limits.YAML_BYTES)
    if source.path.suffix == ".sh":
        return _script_facts(text)
    config = yamlio.load(text, source.name).data
    return (
        clean_facts(facts_from_arguments(arguments_from_bridge(config))) if isinstance(config, dict) else {}
    )


def _script_facts(script: str) -> Facts:
    def option(*names: str) -> str | None:
        found = re.search(rf"(?<![\w-])(?:{'|'.join(names)})[= ]['\"]?([^\s'\"]{{1,500}})", script)
        return found[1] if found else None

    nodes, per_node = option("--nodes") or "", option("--gpus-per-node", "--ntasks-per-node") or ""
    allocated = (
        int(nodes) * int(per_node) if re.fullmatch(r"[0-9]{1,6} [0-9]{1,6}", f"{nodes} {per_node}") else None
    )
    return clean_facts(
        {
            "gpus": option("--num_gpus", "-ng") or allocated,
            "system": option("--gpu", "-g")
            if "run_script.py" in script or "run_recipe.py" in script
            else None,
            "model": option("--model_recipe_name", "-mr"),
            "container": option("--container-image"),
        }
    )
