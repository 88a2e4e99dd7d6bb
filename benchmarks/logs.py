"""Constructed Megatron logs."""

import random

from perfdocs.util.limits import MIB

_NOISE = (
    "{host}:{pid}:{tid} [{gpu}] NCCL INFO Channel {channel:02d}/0 : {a}[{gpu}] -> {b}[{gpu}] via P2P/CUMEM",
    "{host}:{pid}:{tid} [{gpu}] NCCL INFO Channel {channel:02d}/0 : "
    "{a}[{gpu}] -> {b}[0] [send] via NET/IB/{gpu}/GDRDMA",
    "{host}:{pid}:{tid} [{gpu}] NCCL INFO AllReduce: opCount {a:x} sendbuff 0x7f{address:010x} recvbuff "
    "0x7f{address:010x} count {count} datatype 9 op 0 root 0 comm 0x55{address:010x} [nranks=64] "
    "stream 0x55{address:010x}",
    "{host}:{pid}:{tid} [{gpu}] NCCL INFO Connected all rings, use ring PXN 0 GDR 1",
    "{host}:{pid}:{tid} [{gpu}] NCCL INFO threadThresholds 8/8/64 | 512/8/64 | 512 | 512",
    "{host}:{pid}:{tid} [{gpu}] NCCL INFO comm 0x55{address:010x} rank {a} nranks 64 cudaDev {gpu} "
    "busId {b:x}000 "
    "commId 0x{address:016x} - Init COMPLETE",
)


def arguments(steps, gpus=8, batch=128, length=4096):
    values = {
        "bf16": True,
        "fp16": False,
        "global_batch_size": batch,
        "log_interval": 1,
        "micro_batch_size": 1,
    }
    values |= {"seq_length": length, "train_iters": steps, "world_size": gpus}
    rows = "".join(f"  {name} {'.' * (48 - len(name))} {value}\n" for name, value in values.items())
    return f"{'-' * 24} arguments {'-' * 24}\n{rows}{'-' * 20} end of arguments {'-' * 21}\n"


def report(step, steps, seconds, loss=2.5, batch=128):
    return (
        f" [2026-03-01 {step // 3600 % 24:02d}:{step // 60 % 60:02d}:{step % 60:02d}] iteration "
        f"{step:8d}/{steps:8d} | "
        f"consumed samples: {step * batch:12d} | elapsed time per iteration (ms): {seconds * 1000:.1f} | "
        f"throughput per GPU (TFLOP/s/GPU): {500 / seconds:.1f} | learning rate: "
        f"{3e-4 / (1 + step / 1e4):.6E} | "
        f"global batch size: {batch:5d} | lm loss: {loss:.6E} | loss scale: 1.0 | grad norm: "
        f"{loss / 3:.3f} | "
        "number of skipped iterations:   0 | number of nan iterations:   0 |\n"
    )


def reports(steps, seed=0, seconds=1.0):
    chance = random.Random(seed)
    for step in range(1, steps + 1):
        yield report(step, steps, seconds * chance.gauss(1, 0.02), 2 + 9 / step**0.3 + chance.gauss(0, 0.02))


def noise(size, seed=0):
    """About `size` bytes of NCCL's debug lines."""
    chance, lines, total = random.Random(seed), [], 0
    while total < size:
        values = {
            name: chance.randrange(top) for name, top in (("gpu", 8), ("channel", 32), ("a", 64), ("b", 64))
        }
        values |= {"host": f"pool0-{chance.randrange(9999):04d}", "address": chance.getrandbits(40)}
        values |= {name: chance.randrange(10**5, 10**7) for name in ("pid", "tid", "count")}
        lines.append(chance.choice(_NOISE).format(**values) + "\n")
        total += len(lines[-1])
    return "".join(lines)


def write_sparse(path, size, steps=1000):
    blocks = [noise(size // steps, seed) for seed in range(max(1, 16 * MIB * steps // size))]
    with path.open("w") as log:
        log.write(arguments(steps))
        for number, line in enumerate(reports(steps)):
            log.writelines((blocks[number % len(blocks)], line))


def write_dense(path, steps=500_000):
    with path.open("w") as log:
        log.write(arguments(steps))
        log.writelines(reports(steps))
