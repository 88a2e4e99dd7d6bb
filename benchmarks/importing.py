"""import of 1,000 ordinary logs, twice."""

import os

from benchmarks import logs
from benchmarks.parsing import BASELINE
from benchmarks.timing import PERFDOCS, median_run, timed

# 1.2 times what an import took that stored whole logs and no settings.
MOST_OVER_BASELINE = 55


def write_logs(folder, numbers):
    """Ordinary logs of 100 steps. Returns the size of one."""
    folder.mkdir()
    start_up = logs.noise(100_000)
    for number in numbers:
        text = start_up + logs.arguments(100, gpus=8 * (1 + number % 16)) + "".join(logs.reports(100, number))
        (folder / f"job-{number}.log").write_text(text)
    return len(text)


def run(folder, report):
    timed([*PERFDOCS, "init", folder])
    size = write_logs(folder / "logs", range(1000))
    plain = [*BASELINE, "megatron", *(folder / "logs").iterdir()]
    before = [timed(plain) for _ in range(3)]
    first, *again = (timed([*PERFDOCS, "import", "logs", "--release", "v1"], folder) for _ in range(4))
    second = median_run(again)
    baseline = median_run([*before, *(timed(plain) for _ in range(3))])
    if "1,000 added" not in first.messages or "1,000 unchanged" not in second.messages:
        raise SystemExit(f"The imports did not store each log once: {first.messages}{second.messages}")
    report.note(
        f"import, 1,000 logs of {size // 1000} kB: {first.seconds:.1f} s, then {second.seconds:.2f} s"
    )
    report.note(f"import, CPU time: {first.cpu_seconds:.1f} s; baseline {baseline.cpu_seconds:.2f} s")
    ratio = first.cpu_seconds / baseline.cpu_seconds
    report.at_most("import: CPU time over the baseline's", ratio, MOST_OVER_BASELINE)
    report.at_least(f"import: share of {os.cpu_count()} cores in use", first.cores / os.cpu_count(), 0.75)
    report.at_least("import: lines of progress", first.messages.count("of 1,000 logs"), 1)
    report.at_least("import: first time over second", first.seconds / second.seconds, 5)
