import re

import psutil
import pytest

from tests.support.batches import await_results, colour_of, command, stamps, write_prop, write_sheet
from tests.support.scenes import BLUE, RED, near
from tests.support.waiting import gone, until


@pytest.mark.slow
def test_forty_jobs_survive_being_killed_half_way(tmp_path):
    out = tmp_path / "out"
    write_prop(tmp_path / "prop.glb")
    lines = [f"{'none' if n == 17 else 'prop'}.glb,{('red', 'blue')[n % 2]},prop{n}," for n in range(1, 41)]
    sheet = write_sheet(tmp_path / "jobs.csv", *lines)
    with command(sheet, "-o", out) as first:
        await_results(first, out, 20)
        children = psutil.Process(first.pid).children(recursive=True)
        first.kill()
        assert "Row 18 (prop17): There is no file" in first.stdout.read().partition("0 of 39 done")[0]
    until(lambda: all(gone(child.pid) for child in children))
    before = stamps(out)
    before.pop("review.html")

    with command(sheet, "-o", out) as second:
        said = second.communicate()[0]
    made, kept = map(int, re.search(r"(\d+) made, (\d+) up to date, 1 failed\.", said).groups())
    assert (second.returncode, made + kept, len([*out.glob("*.glb")])) == (1, 39, 39)
    assert kept >= 20
    assert before.items() <= stamps(out).items()
    for n in {*range(1, 41)} - {17}:
        assert colour_of(out / f"prop{n}.glb") == near((RED, BLUE)[n % 2])
