"""How init recognises NeMo RL's repository, and its performance page."""

import re
from pathlib import Path

from perfdocs.project.teams import TeamRepository


class NemoRlRepository(TeamRepository):
    signs = ("tests/test_suites/performance*.txt",)
    look_file = Path(__file__).with_name("look.yml")
    page_name = "rl"
    page_file = "docs/about/performance-summary.md"

    @classmethod
    def departures(cls, page: str) -> list[str]:
        # Its spelling is part of the heading, and has changed between releases.
        name = re.search(r"^## (nemo[ -]rl) v", page, re.M | re.I)
        return [f'headings: {{release: "{name[1]} {{release}}"}}'] if name and name[1] != "NeMo RL" else []
