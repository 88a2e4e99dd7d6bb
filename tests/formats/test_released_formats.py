"""Each folder here is a constructed project as a release stored it. Never regenerate one: add the next."""

import shutil
from pathlib import Path

import perfdocs
from support.sandbox import tables


def test_format_1_opens_whole(nowhere):
    shutil.copytree(Path(__file__).parent / "1", nowhere.root, dirs_exist_ok=True)
    shutil.move(nowhere.root / "jobs", nowhere.root / ".perfdocs/jobs")
    assert nowhere.codes("check", "--release", "v1", status=0) == ["waived"]
    assert perfdocs.load_results(nowhere.root).tokens_per_s_per_gpu.round().tolist() == [52429, 32768, 1581]
    page = nowhere.page("sample")
    assert [(row["Recipe"], row["Step time (s)"]) for row in tables(page)["tiny"]] == [
        ("imported", "1.25"),
        ("launched", "2.00"),
    ]
    assert tables(page)["Constructed"][0]["#-GPUs"] == "64 (128)"
    assert ("A note." in page, "stale" in page) == (True, False)
    assert nowhere.json("recipes", "rl")["fields"]["global_batch_size"] == 8
    (job,) = nowhere.json("jobs")
    assert nowhere.json("collect", job["job"])[0]["step_time_s"] == 2
