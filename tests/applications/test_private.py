import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from bayesrestore.resources import RECIPES

MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")
needs_mpi = pytest.mark.skipif(not (MPIEXEC and find_spec("mpi4py")), reason="needs MPI")
SHORT = ["--iterations", "32", "--set", "solver.burn_in=8", "--set", "solver.rho=0.1"]

# The real command, with a record of each table that a rank opens and each message that it sends.
SPY = """
import json, sys
import numpy as np
from bayesrestore import cluster
from bayesrestore.cli import main

real = cluster.world()
log = open(f"rank{real.rank}.jsonl", "w", buffering=1)

def note(kind, what):
    print(json.dumps([kind, what], default=np.ndarray.tolist), file=log)

class Spy:  # it lacks every other way to send
    rank, size, iprobe, recv = real.rank, real.size, real.iprobe, real.recv

    def send(self, message, rank):
        note("send", message)
        real.send(message, rank)

    def allgather(self, message):
        note("names", message)
        return real.allgather(message)

import bayesrestore.batch.study
bayesrestore.batch.study.world = Spy

def watch(event, arguments):
    if event == "open" and "site_" in str(arguments[0]):
        note("open", str(arguments[0]))

sys.addaudithook(watch)
main()
"""


def launch(ranks, *arguments):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, "-c", SPY, "run", *arguments]
    return subprocess.run([*command, "--no-figure"], capture_output=True, text=True, timeout=300)


def numbers_in(message):
    if isinstance(message, dict):
        message = list(message.values())
    if isinstance(message, list):
        return [number for part in message for number in numbers_in(part)]
    return [message] if isinstance(message, float) else []


@needs_mpi
@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_agree_and_keep_their_rows(run, ranks):
    assert run("logistic-private", *SHORT, "-o", "alone").exit_code == 0
    finished = launch(ranks, "logistic-private", *SHORT)
    assert finished.returncode == 0, finished.stderr
    tables = [Path(it, "study/coefficients.csv").read_text() for it in ("alone", "restored")]
    assert tables[0] == tables[1]

    files = [RECIPES / f"data/site_{i}.csv" for i in (1, 2, 3, 4)]
    cells = np.abs([np.loadtxt(file, delimiter=",", skiprows=1)[:, :-1] for file in files])
    for rank in range(ranks):
        events = [json.loads(line) for line in Path(f"rank{rank}.jsonl").read_text().splitlines()]
        opened = {Path(what).name for kind, what in events if kind == "open"}
        assert opened == {file.name for file in files[rank::ranks]}
        sent = [what for kind, what in events if kind == "send"]
        assert len(sent) >= 32
        if rank:  # one z for each of its sites, and nothing else
            assert {np.shape(list(each.values())) for each in sent} == {(4 // ranks, 13)}
        # No message holds even one cell. The zeros and tens are x's start and 1 / ρ.
        travelled = np.abs(numbers_in([what for kind, what in events if kind != "open"]))
        assert not np.isin(travelled, cells[cells > 0]).any()


@needs_mpi
def test_a_bad_site_ends_the_job_and_its_cells_stay_at_home(run):
    Path("site_a.csv").write_text("age,label\n1,0\n2,1\n")
    Path("site_b.csv").write_text("age,label\n1,0\n2,1\nsecret,1\n")
    Path("r.yaml").write_text("task: logistic\nlogistic: {private: true}")
    finished = launch(2, "r.yaml", "site_a.csv", "site_b.csv")
    assert finished.returncode == 1
    assert "site_b.csv, line 4" in finished.stderr
    assert "secret" not in Path("rank1.jsonl").read_text()
    assert not Path("restored").exists()


def test_sites_may_order_their_columns_freely_and_hold_one_class(run):
    Path("a.csv").write_text("age,dose,label\n1,5,0\n2,3,1\n3,4,0\n")
    Path("b.csv").write_text("age,dose,label\n2,1,1\n4,2,1\n")
    Path("c.csv").write_text("label,dose,age\n1,1,2\n1,2,4\n")
    Path("d.csv").write_text("label,dose,years\n1,1,2\n1,2,4\n")
    Path("r.yaml").write_text("task: logistic\nlogistic: {private: true}")
    for name in "bc":
        result = run("r.yaml", "a.csv", f"{name}.csv", *SHORT, "-o", name)
        assert result.exit_code == 0 and "not differential privacy" in result.stderr
    assert (
        Path("b/study/coefficients.csv").read_text() == Path("c/study/coefficients.csv").read_text()
    )
    assert "--overwrite" in run("r.yaml", "a.csv", "b.csv", *SHORT, "-o", "b").stderr
    assert "differ in the column 'age'" in run("r.yaml", "a.csv", "d.csv").stderr
