"""What a script of one's own would do: a loop over the lines with one regular expression."""

import re
import sys

if __name__ == "__main__":
    step_time = re.compile(r"elapsed time per iteration \(ms\): ([\d.]+)")
    times = []
    with open(sys.argv[1]) as log:  # noqa: PTH123 - importing pathlib would slow the baseline
        for line in log:
            if found := step_time.search(line):
                times.append(float(found[1]))
    print(sum(times[len(times) // 2 :]) / (len(times) - len(times) // 2) / 1000)
