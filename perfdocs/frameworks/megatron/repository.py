"""How init recognises Megatron-Bridge's repository, and its performance page."""

from pathlib import Path

from perfdocs.project.teams import TeamRepository


class BridgeRepository(TeamRepository):
    signs = ("src/megatron/bridge/perf_recipes", "scripts/performance/configs/*/*_workload_base_configs.py")
    look_file = Path(__file__).with_name("look.yml")
    page_name = "training"
    page_file = "docs/performance-summary.md"

    @classmethod
    def departures(cls, page: str) -> list[str]:
        is_by_system = "#### System:" in page.partition("#### Model:")[0]
        return ["group_by: [task, system]"] if is_by_system else []
