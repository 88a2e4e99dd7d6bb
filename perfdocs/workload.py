"""`python -m perfdocs.workload`: the built-in trainer, under the name that stored commands give."""

import runpy

if __name__ == "__main__":
    runpy.run_module("perfdocs.frameworks.builtin.workload", run_name="__main__")
