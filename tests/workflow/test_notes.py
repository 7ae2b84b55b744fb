import random

import brimstone


def test_a_note_on_the_counts_is_said_once_in_each_run(tmp_path, capsys):
    chance, lines = random.Random(1), ["sample,group,counts"]
    for name in "a1", "a2", "b1", "b2":
        calls = {at + g: chance.randint(1, 9) for at in range(100, 9000, 30) for g in (0, 1)}
        rows = (f"chr1\t{at}\t{at}\t{10 * m}\t{m}\t{10 - m}\n" for at, m in calls.items())
        (tmp_path / f"{name}.cov").write_text("".join(rows))
        lines.append(f"{name},{name[0]},{name}.cov")
    (sheet := tmp_path / "samples.csv").write_text("\n".join(lines))
    for output in "first", "second":
        brimstone.run_study(sheet, output=tmp_path / output, contrast=("a", "b"), threads=1)
        assert capsys.readouterr().err.count("Where files give no strands") == 1
